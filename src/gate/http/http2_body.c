/* The bodies and trailers of a stream, which nghttp2 pulls as the receiver's windows allow. */
#include "gate/http/http2.h"

#include "base/mem.h"
#include "gate/http/hop.h"

#include <string.h>

enum { FRAME_SIZE = 16 * 1024 };

/* The connection's credit follows in http2_side_settle(). */
static void release(struct side *from, struct half *half, size_t len)
{
    buf_consume(&half->data, len);
    if (half->data.len == 0)
        buf_free(&half->data);
    from->held -= len;
    if (len && half->open && from->session)
        nghttp2_session_consume_stream(from->session, half->id, len);
}

void stream_discard(struct stream *s, struct side *from)
{
    struct half *half = stream_half(s, from);
    release(from, half, half->data.len);
    block_clear(&half->trailers);
}

void stream_resume(struct stream *s, const struct side *from)
{
    struct side *to = from == &s->h->box ? &s->h->upstream : &s->h->box;
    const struct half *half = stream_half(s, to);
    if (half->open)
        nghttp2_session_resume_data(to->session, half->id);
}

void stream_take_data(struct stream *s, struct side *from, struct slice bytes)
{
    struct half *half = stream_half(s, from);
    bool wanted = !half->ended && (half == &s->box ? s->upstream.open || s->held : s->box.open);
    bool is_gathered = s->held && exchange_held_body(s->exchange);
    if (is_gathered)
        exchange_hold_content(s->exchange, bytes);
    if (!wanted || is_gathered) {
        nghttp2_session_consume_stream(from->session, half->id, bytes.len);
    } else if (buf_append(&half->data, bytes.ptr, bytes.len)) {
        from->held += bytes.len;
        stream_resume(s, from);
    } else {
        nghttp2_submit_rst_stream(from->session, 0, half->id, NGHTTP2_FLOW_CONTROL_ERROR);
    }
}

static size_t copy_out(const struct buf *from, uint8_t *out, size_t size)
{
    size_t len = min_u64(from->len, size);
    memcpy(out, buf_slice(from).ptr, len);
    return len;
}

/* Returns the flags of the last DATA frame. */
static uint32_t end_body(struct stream *s, struct half *from, nghttp2_session *to, int32_t id)
{
    if (from->trailers.count == 0)
        return NGHTTP2_DATA_FLAG_EOF;
    struct message trailers = {0};
    block_read(&from->trailers, &trailers);
    hop_clean_trailers(&trailers);
    if (from == &s->box)
        exchange_request_trailers(s->exchange, &trailers);
    else
        exchange_trailers(s->exchange, &trailers);
    struct field_list list;
    list_trailers(&list, &trailers, &from->trailers);
    bool follow = list.count && nghttp2_submit_trailer(to, id, list.fields, list.count) == 0;
    return NGHTTP2_DATA_FLAG_EOF | (follow ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
}

static ssize_t read_upload(nghttp2_session *session, int32_t id, uint8_t *out, size_t size,
                           uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)context;
    struct stream *s = source->ptr;
    struct buf *held = exchange_held_body(s->exchange), *from = held ? held : &s->box.data;
    size_t len = copy_out(from, out, size);
    if (!held)
        release(&s->h->box, &s->box, len);
    else if (len < held->len)
        buf_consume(held, len);
    else
        buf_free(held);
    if (s->box.ended && from->len == 0)
        *flags = end_body(s, &s->box, session, id);
    else if (len == 0)
        return NGHTTP2_ERR_DEFERRED;
    return (ssize_t)len;
}

/* Runs the exchange until it has a frame's worth or needs input. False if the body is corrupt. */
static bool filter(struct stream *s)
{
    struct half *from = &s->upstream;
    while (s->filtered.len < FRAME_SIZE && (from->data.len || s->filter_has_more)) {
        struct slice in = buf_slice(&from->data);
        int result = exchange_body(s->exchange, &in, &s->filtered, FRAME_SIZE);
        release(&s->h->upstream, from, from->data.len - in.len);
        s->filter_has_more = result > 0;
        if (result < 0)
            return false;
    }
    if (!from->ended || from->data.len || s->filter_has_more)
        return true;
    s->filters = false;
    return exchange_body_end(s->exchange, &s->filtered);
}

static size_t take_for_box(struct stream *s, uint8_t *out, size_t size)
{
    if (!s->filters && !s->filtered.len) {
        size_t len = copy_out(&s->upstream.data, out, size);
        release(&s->h->upstream, &s->upstream, len);
        return len;
    }
    size_t len = copy_out(&s->filtered, out, size);
    buf_consume(&s->filtered, len);
    if (s->filtered.len == 0)
        buf_free(&s->filtered);
    return len;
}

static ssize_t read_download(nghttp2_session *session, int32_t id, uint8_t *out, size_t size,
                             uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)context;
    struct stream *s = source->ptr;
    if (s->filters && !filter(s))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    size_t len = take_for_box(s, out, size);
    if (s->upstream.ended && !s->filters && !s->filtered.len && !s->upstream.data.len) {
        *flags = end_body(s, &s->upstream, session, id);
    } else if (len == 0) {
        /* The box has had all that came before the upstream broke off. */
        if (s->stops_upload)
            nghttp2_submit_rst_stream(session, 0, id, s->code);
        return NGHTTP2_ERR_DEFERRED;
    }
    return (ssize_t)len;
}

nghttp2_data_provider stream_upload(struct stream *s)
{
    return (nghttp2_data_provider){.source.ptr = s, .read_callback = read_upload};
}

nghttp2_data_provider stream_download(struct stream *s)
{
    return (nghttp2_data_provider){.source.ptr = s, .read_callback = read_download};
}
