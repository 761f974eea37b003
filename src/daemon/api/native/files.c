#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/native/vetting.h"
#include "daemon/api/native/waiting.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static int read_mode(const struct exchange *x, struct file_request *request, struct err *e)
{
    const char *text = exchange_parameter(x, "mode");
    request->has_mode = text;
    if (!text)
        return 0;
    size_t digits = strspn(text, "01234567");
    if (text[digits] || (digits != 3 && (digits != 4 || text[0] != '0')))
        return err_set(e, &ERR_INVALID, "the parameter 'mode' must be octal, such as 644 or 0755");
    request->mode = strtoul(text, NULL, 8);
    return 0;
}

/* 0 to wait, 1 once it is open, or -1. The router has refused each parameter that does not apply.
 */
static int open_call(struct exchange *x, enum guest_op op, struct err *e)
{
    int vetted = api_vet_file(x, op, e);
    if (vetted <= 0)
        return vetted;
    if (api_box_is_restarting(x))
        return 0;
    int readable = file_op_only_reads(op) ? api_await_readable_files(x, e) : 1;
    if (readable <= 0)
        return readable;
    if (!exchange_begins(x))
        return 1;
    struct file_request request = {
        .op = op,
        .path = exchange_parameter(x, "path"),
        .user = exchange_parameter(x, "user"),
        .target = exchange_parameter(x, "to"),
    };
    const char *cursor = exchange_parameter(x, "after");
    AUTO_BUF struct buf after = {.max = NAME_MAX};
    if (cursor && !text_base64_decode(&after, slice_str(cursor)))
        return err_set(e, &ERR_INVALID, "the parameter 'after' must be an earlier page's `next`");
    request.after = cursor ? buf_str(&after) : NULL;
    const char *xattrs = exchange_parameter(x, "xattrs");
    AUTO_JSON json_t *parsed = xattrs ? json_parse(slice_str(xattrs), e) : NULL;
    request.xattrs = parsed;
    if ((xattrs && !parsed) || exchange_flag(x, "details", &request.details, e) < 0 ||
        read_mode(x, &request, e) < 0 || exchange_page_size(x, &request.limit, e) < 0 ||
        exchange_flag(x, "follow", &request.follow, e) < 0 ||
        exchange_flag(x, "recursive", &request.recursive, e) < 0 ||
        exchange_number(x, "offset", 0, INT64_MAX, &request.offset, e) < 0)
        return -1;
    x->position = (int64_t)request.limit;
    x->file_call = file_call_open(x->box, &request, &x->peer->task, e);
    return x->file_call ? 1 : -1;
}

static int perform(struct exchange *x, enum guest_op op, bool gives_entry, struct err *e)
{
    int opened = open_call(x, op, e);
    if (opened <= 0)
        return opened;
    struct file_call *call = x->file_call;
    if (x->route->body == BODY_STREAM && exchange_send_body(x, call->stream, &call->bytes, e) < 0)
        return -1;
    int outcome = file_call_outcome(call, e);
    if (outcome <= 0)
        return outcome;
    if (!gives_entry)
        return exchange_reply(x, 204, NULL);
    return exchange_reply(x, 200, file_describe_entry(buf_slice(&call->stream->result)));
}

static int download(struct exchange *x, enum guest_op op, const char *media_type, struct err *e)
{
    int opened = open_call(x, op, e);
    if (opened <= 0)
        return opened;
    struct file_call *call = x->file_call;
    /* The head waits for the first bytes, so that an early failure is still a proper error. */
    for (struct frame data; exchange_has_room(x) && stream_peek(call->stream, &data);) {
        exchange_start_stream(x, media_type);
        exchange_write(x, data.payload);
        call->bytes += data.payload.len;
        stream_pop(call->stream);
    }
    int outcome = file_call_outcome(call, e);
    if (outcome <= 0)
        return outcome;
    exchange_start_stream(x, media_type);
    return exchange_end_stream(x);
}

int api_read_file(struct exchange *x, struct err *e)
{
    return download(x, GUEST_READ, MEDIA_BYTES, e);
}

int api_read_tree(struct exchange *x, struct err *e)
{
    return download(x, GUEST_PACK, MEDIA_TAR, e);
}

int api_write_file(struct exchange *x, struct err *e)
{
    return perform(x, GUEST_WRITE, true, e);
}

int api_write_tree(struct exchange *x, struct err *e)
{
    return perform(x, GUEST_UNPACK, false, e);
}

int api_stat_file(struct exchange *x, struct err *e)
{
    return perform(x, GUEST_STAT, true, e);
}

int api_make_directory(struct exchange *x, struct err *e)
{
    return perform(x, GUEST_MKDIR, true, e);
}

int api_move_file(struct exchange *x, struct err *e)
{
    return perform(x, GUEST_MOVE, false, e);
}

int api_remove_file(struct exchange *x, struct err *e)
{
    return perform(x, GUEST_REMOVE, false, e);
}

int api_list_directory(struct exchange *x, struct err *e)
{
    int opened = open_call(x, GUEST_LIST, e);
    if (opened <= 0)
        return opened;
    struct stream *stream = x->file_call->stream;
    if (!x->items)
        x->items = json_array();
    for (struct frame data; stream_peek(stream, &data); stream_pop(stream)) {
        struct slice name = msg_get(data.payload, GF_NAME);
        if (x->position-- == 0 || name.len > NAME_MAX)
            return err_set(e, &ERR_GUEST, "the guest listed what was not asked for");
        json_array_append_new(x->items, file_describe_entry(data.payload));
        AUTO_JSON json_t *cursor = json_base64(name);
        mem_drop(&x->cursor);
        x->cursor = mem_strdup(json_string_value(cursor));
    }
    int outcome = file_call_outcome(x->file_call, e);
    if (outcome <= 0)
        return outcome;
    bool more = msg_get_u64(buf_slice(&stream->result), GF_MORE, 0);
    return exchange_reply_page(x, json_incref(x->items), more ? x->cursor : NULL);
}

int api_watch_files(struct exchange *x, struct err *e)
{
    int opened = open_call(x, GUEST_WATCH, e);
    if (opened <= 0)
        return opened;
    struct stream *stream = x->file_call->stream;
    if (!stream->replied && !stream->closed)
        return HANDLER_WAIT;
    if (!stream->replied && file_call_outcome(x->file_call, e) < 0)
        return -1;
    exchange_start_stream(x, MEDIA_LINES);
    for (struct frame data; exchange_has_room(x) && stream_peek(stream, &data); stream_pop(stream))
        exchange_write_line(x, file_describe_change(data.payload));
    int outcome = file_call_outcome(x->file_call, e);
    if (outcome < 0)
        exchange_write_line(x, json_from_err(e));
    return outcome == 0 ? HANDLER_WAIT : exchange_end_stream(x);
}
