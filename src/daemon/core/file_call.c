#include "daemon/core/file_call.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/core/stops/stand_in.h"
#include "daemon/core/timeline/journal.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LONGEST_XATTR_NAME = 250, MOST_XATTRS = 256 };

static const char *const EVENT_TYPES[] = {
    [GUEST_READ] = "file.read",         [GUEST_WRITE] = "file.write",
    [GUEST_STAT] = "file.stat",         [GUEST_LIST] = "file.list",
    [GUEST_MKDIR] = "file.mkdir",       [GUEST_MOVE] = "file.move",
    [GUEST_REMOVE] = "file.remove",     [GUEST_PACK] = "file.read_tree",
    [GUEST_UNPACK] = "file.write_tree", [GUEST_WATCH] = "file.watch",
};

static void put_fields(const struct file_request *r, struct buf *m)
{
    msg_put_str(m, GF_PATH, r->path);
    if (r->user)
        msg_put_str(m, GF_USER, r->user);
    if (r->target)
        msg_put_str(m, GF_TARGET, r->target);
    if (r->after)
        msg_put_str(m, GF_AFTER, r->after);
    if (r->has_mode)
        msg_put_u64(m, GF_MODE, r->mode);
    msg_put_u64(m, GF_FOLLOW, r->follow);
    msg_put_u64(m, GF_RECURSIVE, r->recursive);
    msg_put_u64(m, GF_OFFSET, r->offset);
    msg_put_u64(m, GF_LIMIT, r->limit);
    msg_put_u64(m, GF_DETAILS, r->details);
}

static int put_xattrs(const json_t *xattrs, struct buf *m, struct err *e)
{
    size_t size = 0;
    bool valid = !xattrs || json_is_object(xattrs);
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)xattrs, name, value) {
        const char *text = json_plain_text(value);
        valid = valid && *name && strlen(name) <= LONGEST_XATTR_NAME && !strchr(name, '=') && text;
        AUTO_FREE char *entry = mem_format("%s=%s", name, valid ? text : "");
        size += strlen(entry);
        msg_put_str(m, GF_XATTR, entry);
    }
    if (valid && size <= GUEST_MAX_XATTRS)
        return 0;
    return err_set(e, &ERR_INVALID,
                   "a file's attributes must be strings of %d bytes in all, with names of 1 to %d "
                   "bytes that hold no '='",
                   GUEST_MAX_XATTRS, LONGEST_XATTR_NAME);
}

static json_t *exact_or_none(struct slice fields, uint8_t tag)
{
    return msg_has(fields, tag) ? json_exact(msg_get(fields, tag)) : NULL;
}

static bool changes_files(enum guest_op op)
{
    return op == GUEST_WRITE || op == GUEST_MKDIR || op == GUEST_MOVE || op == GUEST_REMOVE ||
           op == GUEST_UNPACK;
}

static void add_event(struct file_call *call, const char *error)
{
    if (!call->event_data)
        return;
    if (call->bytes)
        json_object_set_new(call->event_data, "bytes", json_integer((json_int_t)call->bytes));
    if (error)
        json_object_set_new(call->event_data, "error", json_string(error));
    else if (changes_files(call->op))
        journal_file(call->box, call->op, buf_slice(&call->fields), call->stream);
    events_add(call->box, call->event_type, SOURCE_HOST, call->event_data);
    call->event_data = NULL;
}

static bool is_path(const char *path)
{
    return path && *path && strlen(path) < PATH_MAX;
}

bool file_op_only_reads(enum guest_op op)
{
    return op == GUEST_READ || op == GUEST_STAT || op == GUEST_LIST || op == GUEST_PACK;
}

struct file_call *file_call_open(struct box *box, const struct file_request *request,
                                 struct task *owner, struct err *e)
{
    if (!is_path(request->path) || (request->op == GUEST_MOVE && !is_path(request->target))) {
        err_set(e, &ERR_INVALID, "'%s' must be given, and be 1 to %d bytes long",
                is_path(request->path) ? "to" : "path", PATH_MAX - 1);
        return NULL;
    }
    AUTO_BUF struct buf fields = {.max = FRAME_MAX_PAYLOAD};
    put_fields(request, &fields);
    return put_xattrs(request->xattrs, &fields, e) < 0
               ? NULL
               : file_call_repeat(box, request->op, buf_slice(&fields), owner, e);
}

struct file_call *file_call_repeat(struct box *box, enum guest_op op, struct slice fields,
                                   struct task *owner, struct err *e)
{
    struct channel *copy = file_op_only_reads(op) ? stand_in_channel(box) : NULL;
    struct stream *stream = !copy && box_check_running(box, e) < 0
                                ? NULL
                                : stream_open(copy ? copy : box->channel, op, fields, owner, e);
    if (!stream)
        return NULL;
    struct file_call *call = mem_zalloc(sizeof *call);
    *call = (struct file_call){
        .box = box_reference(box),
        .stream = stream,
        .op = op,
        .fields = {.max = fields.len},
        .event_type = EVENT_TYPES[op],
        .event_data =
            json_pack("{s:o,s:o*,s:o*}", "path", exact_or_none(fields, GF_PATH), "to",
                      exact_or_none(fields, GF_TARGET), "user", exact_or_none(fields, GF_USER)),
    };
    buf_append(&call->fields, fields.ptr, fields.len);
    journal_tap(box, stream);
    if (op == GUEST_WATCH) /* it has no end to wait for */
        add_event(call, NULL);
    return call;
}

int file_call_outcome(struct file_call *call, struct err *e)
{
    int outcome = stream_outcome(call->stream, e);
    if (outcome != 0)
        add_event(call, outcome < 0 ? e->kind->code : NULL);
    return outcome;
}

void file_call_drop(struct file_call **pointer)
{
    struct file_call *call = *pointer;
    *pointer = NULL;
    if (!call)
        return;
    add_event(call, "aborted");
    stream_release(&call->stream);
    buf_free(&call->fields);
    box_drop(&call->box);
    free(call);
}

static json_t *text_field(struct slice m, uint8_t tag)
{
    struct slice text;
    return msg_next(&m, tag, &text) && text.len < PATH_MAX ? json_exact(text) : NULL;
}

static json_int_t number_field(struct slice m, uint8_t tag)
{
    return (json_int_t)(msg_get_u64(m, tag, 0) & INT64_MAX);
}

static const char *type_name(uint64_t mode)
{
    return S_ISREG(mode)   ? "file"
           : S_ISDIR(mode) ? "directory"
           : S_ISLNK(mode) ? "symlink"
                           : "other";
}

static json_t *describe_xattrs(struct slice entry)
{
    json_t *xattrs = NULL;
    size_t size = 0;
    struct slice value, name;
    for (int i = 0; i < MOST_XATTRS && msg_next(&entry, GF_XATTR, &value); i++) {
        size += value.len;
        AUTO_FREE char *key = slice_split(&value, '=', &name) ? slice_dup(name) : NULL;
        if (!key || size > GUEST_MAX_XATTRS)
            break;
        xattrs = xattrs ? xattrs : json_object();
        json_object_set_new(xattrs, key, json_lossy(value));
    }
    return xattrs;
}

static json_t *name_field(struct slice m, uint8_t tag)
{
    struct slice text;
    return msg_next(&m, tag, &text) && text.len <= NAME_MAX ? json_lossy(text) : NULL;
}

json_t *file_describe_entry(struct slice entry)
{
    uint64_t mode = msg_get_u64(entry, GF_MODE, 0);
    uint64_t target_mode = msg_get_u64(entry, GF_TARGET_MODE, 0);
    char permissions[8];
    snprintf(permissions, sizeof permissions, "%04o", (unsigned)mode & 07777);
    return json_pack("{s:o*,s:s,s:s,s:I,s:I,s:I,s:s,s:o*,s:o*,s:o*,s:s*,s:o*}", "name",
                     text_field(entry, GF_NAME), "type", type_name(mode), "mode", permissions,
                     "size", number_field(entry, GF_SIZE), "uid", number_field(entry, GF_UID),
                     "gid", number_field(entry, GF_GID), "modified_at",
                     clock_format((int64_t)msg_get_u64(entry, GF_MTIME, 0)).text, "target",
                     text_field(entry, GF_TARGET), "owner", name_field(entry, GF_OWNER), "group",
                     name_field(entry, GF_GROUP), "target_type",
                     target_mode ? type_name(target_mode) : NULL, "xattrs", describe_xattrs(entry));
}

json_t *file_describe_change(struct slice change)
{
    static const char *const names[] = {
        [GUEST_CREATED] = "created",       [GUEST_MODIFIED] = "modified",
        [GUEST_REMOVED] = "removed",       [GUEST_OVERFLOWED] = "overflowed",
        [GUEST_MOVED_AWAY] = "moved_away", [GUEST_TOUCHED] = "touched",
    };
    uint64_t kind = msg_get_u64(change, GF_CHANGE, 0);
    return json_pack("{s:s,s:o*,s:o*}", "change",
                     names[kind && kind < ARRAY_LEN(names) ? kind : GUEST_OVERFLOWED], "name",
                     text_field(change, GF_NAME), "entry",
                     msg_has(change, GF_MODE) ? file_describe_entry(change) : NULL);
}
