/* The two nghttp2 sessions: their limits, and which stream each frame is for. */
#include "gate/http/http2.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>

static bool is_box(const struct side *side)
{
    return side == &side->h->box;
}

static struct stream *find_stream(const struct side *side, int32_t id)
{
    return nghttp2_session_get_stream_user_data(side->session, id);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    (void)session;
    struct side *side = context;
    block_clear(&side->block);
    if (is_box(side) && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        side->h->deadline = clock_steady_ms() + SECONDS(RELAY_HEAD_SECONDS);
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                     void *context)
{
    (void)session, (void)frame;
    struct side *side = context;
    struct http_header field = {slice_of(name, name_len), slice_of(value, value_len)};
    block_add(&side->block, field, flags & NGHTTP2_NV_FLAG_NO_INDEX, side->max_head);
    return 0;
}

/* Blanks around a value are forbidden, but programs send them and their peers put up with it. */
static int on_invalid_header(nghttp2_session *session, const nghttp2_frame *frame,
                             const uint8_t *name, size_t name_len, const uint8_t *value,
                             size_t value_len, uint8_t flags, void *context)
{
    struct http_header field = {slice_of(name, name_len), http_trim(slice_of(value, value_len))};
    if (!http_header_is_valid(field) || slice_equals(field.name, "content-length"))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return on_header(session, frame, name, name_len, field.value.ptr, field.value.len, flags,
                     context);
}

static void take_trailers(struct stream *s, struct side *side)
{
    struct half *half = stream_half(s, side);
    if (side->block.too_large) {
        nghttp2_submit_rst_stream(side->session, 0, half->id, NGHTTP2_INTERNAL_ERROR);
        return;
    }
    half->trailers = side->block;
    side->block = (struct block){0};
    half->ended = true;
    stream_resume(s, side);
}

static void take_headers(struct side *side, const nghttp2_frame *frame, bool ends)
{
    struct stream *s = find_stream(side, frame->hd.stream_id);
    if (is_box(side) && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        stream_begin(side->h, frame->hd.stream_id, ends);
    else if (s && !is_box(side) && !s->responded)
        stream_respond(s, ends);
    else if (s && !stream_half(s, side)->ended)
        take_trailers(s, side);
    block_clear(&side->block);
    if (is_box(side))
        side->h->deadline = 0;
}

/* A client that knows the server's limit opens another connection, where it would wait in our queue
 * for streams that may never end. */
static void pass_stream_limit(struct http2 *h)
{
    nghttp2_settings_entry limit = {.settings_id = NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS};
    uint32_t theirs = nghttp2_session_get_remote_settings(h->upstream.session, limit.settings_id);
    limit.value = (uint32_t)min_u64(theirs, HTTP2_MAX_STREAMS);
    if (limit.value == h->stream_limit || h->limit_changes == HTTP2_MAX_LIMIT_CHANGES)
        return;
    h->stream_limit = limit.value;
    h->limit_changes++;
    nghttp2_submit_settings(h->box.session, 0, &limit, 1);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    (void)session;
    struct side *side = context;
    struct stream *s = find_stream(side, frame->hd.stream_id);
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS) {
        take_headers(side, frame, ends);
    } else if (frame->hd.type == NGHTTP2_DATA && s && ends) {
        stream_half(s, side)->ended = true;
        stream_resume(s, side);
    } else if (frame->hd.type == NGHTTP2_RST_STREAM && s) {
        stream_half(s, side)->was_reset = true;
    } else if (frame->hd.type == NGHTTP2_SETTINGS && !is_box(side)) {
        pass_stream_limit(side->h);
    } else if (frame->hd.type == NGHTTP2_GOAWAY && !is_box(side)) {
        http2_go_away(side->h, frame->goaway.error_code);
    }
    return 0;
}

/* nghttp2 resets the stream or ends the connection by itself. */
static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *context)
{
    (void)session;
    struct side *side = context;
    if (!is_box(side) || frame->hd.type != NGHTTP2_HEADERS)
        return 0;
    side->h->deadline = 0;
    if (error == NGHTTP2_ERR_HTTP_HEADER || error == NGHTTP2_ERR_HTTP_MESSAGING) {
        struct err e;
        err_set(&e, &ERR_BAD_HTTP, "malformed HTTP/2: %s", nghttp2_strerror(error));
        exchange_free(exchange_refuse(side->h->conn, &e));
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t len, void *context)
{
    (void)session, (void)flags;
    struct side *side = context;
    struct stream *s = find_stream(side, id);
    side->owed += len;
    if (s)
        stream_take_data(s, side, slice_of(bytes, len));
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct side *side = context;
    struct stream *s = find_stream(side, frame->hd.stream_id);
    bool carries = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    if (s && !is_box(side) && carries)
        exchange_note_sent(s->exchange);
    if (!s || !is_box(side) || !carries || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    s->upstream.delivered = true;
    if (s->stops_upload && !s->box.ended)
        nghttp2_submit_rst_stream(session, 0, s->box.id, s->code);
    return 0;
}

/* Streams that are abandoned cost the upstream work without counting against any limit. */
static void count_reset(struct http2 *h)
{
    int64_t now = clock_steady_ms(), price = SECONDS(1) / HTTP2_RESETS_PER_SECOND;
    h->resets_paid = (h->resets_paid > now ? h->resets_paid : now) + price;
    if (h->resets_paid - now > HTTP2_RESET_BURST * price)
        http2_go_away(h, NGHTTP2_ENHANCE_YOUR_CALM);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
    (void)session;
    struct side *side = context;
    struct stream *s = find_stream(side, id);
    if (is_box(side) && !(s && (s->upstream.delivered || s->stops_upload)))
        count_reset(side->h);
    if (s && is_box(side))
        stream_closed_by_box(s, code);
    else if (s)
        stream_closed_by_upstream(s, code);
    return 0;
}

static nghttp2_session *new_session(struct side *side)
{
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    if (nghttp2_session_callbacks_new(&callbacks) || nghttp2_option_new(&options))
        abort();
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, RELAY_MAX_QUEUED);
#ifdef NGHTTP2_LIMITS_RESETS
    /* count_reset() does this. nghttp2 would also count the resets of streams that are over, which
     * cost nothing, and curl 7.88 sends one after each request. */
    nghttp2_option_set_stream_reset_rate_limit(options, INT32_MAX, INT32_MAX);
#endif
    nghttp2_session *session;
    if (is_box(side) ? nghttp2_session_server_new2(&session, callbacks, side, options)
                     : nghttp2_session_client_new2(&session, callbacks, side, options))
        abort();
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    return session;
}

void http2_side_open(struct http2 *h, struct side *side, struct flow **flow)
{
    *side = (struct side){.h = h, .peer = peer_of(flow)};
    bool box = is_box(side);
    int32_t window = box ? HTTP2_BOX_WINDOW : HTTP2_UPSTREAM_WINDOW;
    side->max_head = box ? HTTP_MAX_HEAD : HTTP_MAX_RESPONSE_HEAD;
    side->session = new_session(side);
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)window},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, (uint32_t)side->max_head},
        {box ? NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS : NGHTTP2_SETTINGS_ENABLE_PUSH,
         box ? h->stream_limit : 0},
    };
    if (nghttp2_submit_settings(side->session, 0, settings, ARRAY_LEN(settings)) ||
        nghttp2_session_set_local_window_size(side->session, 0, 0, window))
        abort();
}

void http2_side_settle(struct side *side)
{
    size_t wanted = min_u64(side->held, HTTP2_MAX_LOAN), left = 0;
    if (wanted > side->borrowed)
        left = HTTP2_LOAN_POOL - http2_use_of(side->h->conn->box).borrowed;
    side->borrowed = min_u64(wanted, side->borrowed + left);
    size_t withheld = side->held - side->borrowed;
    if (side->session && side->owed > withheld) {
        nghttp2_session_consume_connection(side->session, side->owed - withheld);
        side->owed = withheld;
    }
}

void http2_side_drop(struct side *side)
{
    side->borrowed = 0;
    nghttp2_session_del(side->session);
    side->session = NULL;
    block_clear(&side->block);
    peer_drop(&side->peer);
}
