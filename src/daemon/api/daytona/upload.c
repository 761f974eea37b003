/* A multipart body of files. A part named files[N].path comes anywhere before its files[N].file. */
#include "daemon/api/daytona/daytona.h"

#include "base/mem.h"
#include "daemon/api/daytona/errand.h"
#include "wire/multipart.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Of the paths whose files are yet to come. Each counts as this much more than it is. */
enum { MOST_WAITING_MIB = 4, PATH_OVERHEAD = 128 };

struct upload {
    struct multipart parser;
    struct buf unparsed;
    enum { IN_PATH, IN_FILE, AFTER_FILE } place;
    uint64_t number; /* the N of this part */
    struct buf path;
    json_t *paths; /* by N */
    uint64_t waiting_size;
    struct call *write;
    struct err failure; /* of the first file that could not be written; the others still are */
};

static void upload_free(void *work)
{
    struct upload *u = work;
    buf_free(&u->unparsed);
    buf_free(&u->path);
    json_decref(u->paths);
    call_drop(&u->write);
    free(u);
}

static int begin(struct exchange *x, struct err *e)
{
    struct upload *u = exchange_begin_work(x, sizeof *u, upload_free);
    u->unparsed.max = MULTIPART_MAX_HEAD + FRAME_MAX_DATA;
    u->path.max = PATH_MAX;
    u->paths = json_object();
    return multipart_start(&u->parser, exchange_header(x, "Content-Type"), e);
}

static json_t *key_of(const struct upload *u)
{
    return json_sprintf("%llu", (unsigned long long)u->number);
}

static int begin_part(struct exchange *x, struct upload *u, struct err *e)
{
    struct slice rest = slice_str(u->parser.name), digits;
    if (!slice_skip(&rest, "files[") || !slice_split(&rest, ']', &digits) ||
        !slice_to_u64(digits, &u->number) ||
        !(slice_equals(rest, ".path") || slice_equals(rest, ".file")))
        return err_set(e, &ERR_INVALID, "the part '%.100s' is not files[N].path or files[N].file",
                       u->parser.name);
    u->place = slice_equals(rest, ".path") ? IN_PATH : IN_FILE;
    if (u->place == IN_PATH)
        return 0;
    AUTO_JSON json_t *key = key_of(u);
    const char *path = json_text_at(u->paths, json_string_value(key), NULL);
    if (!path)
        return err_set(e, &ERR_INVALID, "the part %.100s has no path before it", u->parser.name);
    u->write = call_begin(x, (struct call_request){"PUT", NATIVE_FILES, x->box->id,
                                                   .query = daytona_file_query(x, path)});
    u->waiting_size -= PATH_OVERHEAD + strlen(path);
    return json_object_del(u->paths, json_string_value(key));
}

static int end_path(struct upload *u, struct err *e)
{
    AUTO_JSON json_t *key = key_of(u);
    AUTO_FREE char *path = u->path.overflowed ? NULL : slice_dup(buf_slice(&u->path));
    buf_consume(&u->path, u->path.len);
    if (!path || json_object_get(u->paths, json_string_value(key)))
        return err_set(e, &ERR_INVALID, "%.100s must come once, with at most %d bytes and no NUL",
                       u->parser.name, PATH_MAX);
    u->waiting_size += PATH_OVERHEAD + strlen(path);
    if (u->waiting_size > MIB(MOST_WAITING_MIB))
        return err_set(e, &ERR_TOO_LARGE, "an upload can have at most %d MiB of paths",
                       MOST_WAITING_MIB);
    return json_object_set_new(u->paths, json_string_value(key), json_string_nocheck(path));
}

static int note(struct exchange *x, struct upload *u, enum multipart_event event,
                struct slice content, struct err *e)
{
    if (event == MULTIPART_PART)
        return begin_part(x, u, e);
    if (event == MULTIPART_PART_END && u->place == IN_PATH)
        return end_path(u, e);
    if (event == MULTIPART_CONTENT && u->place == IN_PATH)
        buf_append(&u->path, content.ptr, content.len);
    if (event == MULTIPART_CONTENT && u->write)
        call_send(u->write, content);
    if (event == MULTIPART_PART_END && u->write) {
        call_end_body(u->write);
        u->place = AFTER_FILE;
    }
    return event == MULTIPART_FAILED ? -1 : 0;
}

static bool can_go_on(struct upload *u)
{
    struct err e;
    int outcome = u->write ? call_step(u->write, &e) : 1;
    if (outcome == 0)
        return u->place == IN_FILE && call_has_room(u->write);
    if (outcome < 0 && !u->failure.kind)
        u->failure = e;
    call_drop(&u->write);
    return true;
}

static int finish(struct exchange *x, const struct upload *u, bool is_whole, struct err *e)
{
    if (!is_whole)
        return err_set(e, &ERR_INVALID, "the multipart body was cut short");
    if (json_object_size(u->paths))
        return err_set(e, &ERR_INVALID, "files[%s] has a path and no file",
                       json_object_iter_key(json_object_iter(u->paths)));
    if (!u->failure.kind)
        return exchange_reply(x, 200, json_object());
    *e = u->failure;
    return -1;
}

int daytona_upload(struct exchange *x, struct err *e)
{
    /* An empty list of files has no body at all. */
    if (!x->work && x->body.done)
        return exchange_reply(x, 200, json_object());
    if (!x->work && begin(x, e) < 0)
        return -1;
    struct upload *u = x->work;
    while (can_go_on(u)) {
        struct slice rest = buf_slice(&u->unparsed), content = {0};
        enum multipart_event event = multipart_take(&u->parser, &rest, &content, e);
        if (note(x, u, event, content, e) < 0)
            return -1;
        buf_consume(&u->unparsed, u->unparsed.len - rest.len);
        if (event != MULTIPART_MORE && event != MULTIPART_END)
            continue;
        int status = exchange_read_body(x, &content, e);
        if (status == 0 && x->body.done)
            return finish(x, u, event == MULTIPART_END, e);
        if (status <= 0)
            return status;
        buf_append(&u->unparsed, content.ptr, content.len);
    }
    return HANDLER_WAIT;
}
