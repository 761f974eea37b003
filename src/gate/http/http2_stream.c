/* The heads of a stream, and its end. */
#include "gate/http/http2.h"

#include "base/mem.h"
#include "gate/http/hop.h"
#include "wire/url.h"

#include <stdlib.h>
#include <string.h>

#define GRPC_TYPE "application/grpc"

static void reset_box(struct stream *s, uint32_t code)
{
    if (s->box.open)
        nghttp2_submit_rst_stream(s->h->box.session, 0, s->box.id, code);
}

static void reset_upstream(struct stream *s, uint32_t code)
{
    if (s->upstream.open)
        nghttp2_submit_rst_stream(s->h->upstream.session, 0, s->upstream.id, code);
}

static void send_final_head(struct stream *s, const struct message *head,
                            const struct block *origin, bool ends)
{
    struct field_list list;
    list_response(&list, head, origin);
    nghttp2_data_provider body = stream_download(s);
    s->responded = true;
    if (nghttp2_submit_response(s->h->box.session, s->box.id, list.fields, list.count,
                                ends ? NULL : &body))
        reset_box(s, NGHTTP2_INTERNAL_ERROR);
}

/* A gRPC client shows only a status and its message, which it expects under a 200. */
static void answer_as_grpc(struct stream *s, struct message *head, struct slice body)
{
    struct err e;
    AUTO_JSON json_t *parsed = json_parse(body, &e);
    const json_t *error = json_object_get(parsed, "error");
    AUTO_FREE char *text =
        mem_format("%s %s", json_text_at(error, "message", ""), json_text_at(error, "remedy", ""));
    AUTO_BUF struct buf encoded = {.max = 3 * strlen(text)};
    url_encode(&encoded, slice_str(text));
    const char *unavailable = "14", *permission_denied = "7";
    message_remove(head, "content-length");
    message_set(head, slice_str("content-type"), slice_str(GRPC_TYPE));
    message_set(head, slice_str("grpc-status"),
                slice_str(head->status >= 500 ? unavailable : permission_denied));
    message_set(head, slice_str("grpc-message"), buf_slice(&encoded));
    head->status = 200;
    send_final_head(s, head, NULL, true);
}

/* Ends a stream that has no response yet with the exchange's own answer. */
static void stream_answer(struct stream *s)
{
    struct message head = {0};
    struct slice body = slice_str("");
    exchange_own_answer(s->exchange, &head, &body);
    reset_upstream(s, NGHTTP2_CANCEL);
    s->upstream.ended = true;
    if (s->is_grpc && head.status >= 400) {
        answer_as_grpc(s, &head, body);
    } else {
        buf_append(&s->filtered, body.ptr, body.len);
        send_final_head(s, &head, NULL, s->is_head);
    }
}

/* What nghttp2 lets through, and the codec of HTTP/1.1 would not. */
static int check_request(const struct block *block, const struct message *request, struct err *e)
{
    if (block->too_large)
        return err_set(e, &ERR_HEAD_TOO_LARGE, "the head has more than %d bytes or %d headers",
                       HTTP_MAX_HEAD, HTTP_MAX_HEADERS);
    if (slice_equals(request->method, "CONNECT"))
        return err_set(e, &ERR_BAD_HTTP, "CONNECT is not passed on: connect to the host directly");
    if (request->method.len > HTTP_MAX_METHOD ||
        !http_header_is_valid((struct http_header){request->method, request->authority}))
        return err_set(e, &ERR_BAD_HTTP, "malformed HTTP/2: the method is not a short word");
    if (!http_target_is_valid(request->target) ||
        (request->target.ptr[0] != '/' && !slice_equals(request->target, "*")))
        return err_set(e, &ERR_BAD_HTTP,
                       "malformed HTTP/2: the path lacks its / or needs percent-encoding");
    return 0;
}

static bool can_be_written(const struct message *request)
{
    for (size_t i = 0; i < request->header_count; i++)
        if (!http_header_is_valid(request->headers[i]))
            return false;
    return true;
}

static void ask_upstream(struct stream *s, const struct message *request,
                         const struct block *origin)
{
    struct http2 *h = s->h;
    struct field_list list;
    list_request(&list, request, h->conn->secure ? "https" : "http", origin);
    bool has_body = !s->box.ended || s->box.data.len || exchange_held_body(s->exchange);
    nghttp2_data_provider body = stream_upload(s);
    int32_t id = -1;
    if (h->upstream.session)
        id = nghttp2_submit_request(h->upstream.session, NULL, list.fields, list.count,
                                    has_body ? &body : NULL, s);
    if (id < 0) {
        reset_box(s, NGHTTP2_REFUSED_STREAM);
        http2_go_away(h, NGHTTP2_NO_ERROR);
        return;
    }
    s->upstream.id = id;
    s->upstream.open = h->wants_upstream = true;
}

static struct stream *stream_new(struct http2 *h, int32_t id, const struct message *request)
{
    struct slice type = message_get(request, "content-type");
    struct stream *s = mem_zalloc(sizeof *s);
    *s = (struct stream){
        .h = h,
        .box = {.id = id, .open = true, .data = {.max = RELAY_MAX_QUEUED}},
        .upstream = {.data = {.max = RELAY_MAX_QUEUED}},
        .filtered = {.max = RELAY_MAX_QUEUED},
        .is_head = slice_equals(request->method, "HEAD"),
        .is_grpc = field_is_among(type, (const char *[]){GRPC_TYPE "*", NULL}),
    };
    LIST_INSERT_HEAD(&h->streams, s, link);
    h->stream_count++;
    nghttp2_session_set_stream_user_data(h->box.session, id, s);
    return s;
}

void stream_begin(struct http2 *h, int32_t id, bool ends)
{
    /* Those that the box has closed count until the upstream has been told. */
    if (h->said_goaway || h->stream_count >= 2 * (size_t)HTTP2_MAX_STREAMS ||
        http2_use_of(h->conn->box).streams >= HTTP2_MAX_STREAMS_OF_BOX) {
        nghttp2_submit_rst_stream(h->box.session, 0, id, NGHTTP2_REFUSED_STREAM);
        return;
    }
    struct message request = {0};
    block_read(&h->box.block, &request);
    struct stream *s = stream_new(h, id, &request);
    uint64_t length;
    s->has_length = hop_length(&request, &length);
    request.has_body = !ends && !(s->has_length && length == 0);
    s->box.ended = ends;
    struct err e;
    s->exchange = check_request(&h->box.block, &request, &e) < 0
                      ? exchange_refuse(h->conn, &e)
                      : exchange_begin(h->conn, &request);
    if (relay_has_answer(s->exchange)) {
        stream_answer(s);
    } else if (h->uplink.failure) {
        exchange_fail(s->exchange, h->uplink.failure);
        stream_answer(s);
        http2_go_away(h, NGHTTP2_NO_ERROR);
    } else if (!can_be_written(&request)) {
        relay_fail(s->exchange, "a credential for this host cannot be written in a header");
        stream_answer(s);
    } else if (exchange_is_held(s->exchange)) {
        s->held = mem_zalloc(sizeof *s->held);
        *s->held = request;
        s->held_head = h->box.block;
        h->box.block = (struct block){0};
    } else {
        ask_upstream(s, &request, &h->box.block);
    }
}

bool stream_await_budget(struct stream *s)
{
    int outcome = exchange_await_budget(s->exchange, s->box.ended);
    if (outcome == 0)
        return false;
    if (outcome > 0) {
        ask_upstream(s, s->held, &s->held_head);
    } else {
        stream_discard(s, &s->h->box);
        stream_answer(s);
    }
    mem_drop(&s->held);
    block_clear(&s->held_head);
    return true;
}

/* These are not under flow control, so a box that does not keep up misses some. */
static void send_interim_head(struct stream *s, const struct message *head)
{
    nghttp2_session *session = s->h->box.session;
    if (nghttp2_session_get_outbound_queue_size(session) >= HTTP2_MAX_STREAMS)
        return;
    struct field_list list;
    list_response(&list, head, &s->h->upstream.block);
    nghttp2_submit_headers(session, 0, s->box.id, NULL, list.fields, list.count, NULL);
}

void stream_respond(struct stream *s, bool ends)
{
    const struct block *block = &s->h->upstream.block;
    if (!s->box.open)
        return;
    struct message response = {0};
    block_read(block, &response);
    int status = response.status;
    bool has_body = !ends && !s->is_head && status >= 200 && status != 204 && status != 304;
    if (block->too_large) {
        relay_fail(s->exchange, "the server's response has more than %d bytes or %d headers",
                   HTTP_MAX_RESPONSE_HEAD, HTTP_MAX_HEADERS);
        stream_answer(s);
    } else if (!exchange_response(s->exchange, &response, has_body)) {
        stream_answer(s);
    } else if (status < 200) {
        send_interim_head(s, &response);
    } else {
        s->filters = has_body && !exchange_leaves_body(s->exchange);
        s->upstream.ended = ends || !has_body;
        send_final_head(s, &response, block, !has_body);
    }
}

void stream_closed_by_box(struct stream *s, uint32_t code)
{
    s->box.open = false;
    /* After a whole response, the end of the upload may still be on its way. */
    if (!s->box.ended || !s->upstream.delivered)
        reset_upstream(s, code ? code : NGHTTP2_CANCEL);
    stream_discard(s, &s->h->upstream);
    stream_release(s);
}

void stream_closed_by_upstream(struct stream *s, uint32_t code)
{
    struct http2 *h = s->h;
    s->upstream.open = false;
    stream_discard(s, &h->box);
    /* Only the server's own verdicts are passed on: a client may retry on one. */
    bool is_verdict = s->upstream.was_reset || code == NGHTTP2_REFUSED_STREAM;
    /* After a whole response, an upload that will end by itself is discarded rather than stopped:
     * curl 7.88 and Java 17 lose the response if they are stopped while they send. */
    bool may_run_out = s->upstream.ended && s->has_length && code == NGHTTP2_NO_ERROR;
    if (s->box.open && !s->responded && !is_verdict) {
        if (h->uplink.failure)
            exchange_fail(s->exchange, h->uplink.failure);
        else
            relay_fail(s->exchange, "the server gave no valid HTTP/2 response (%s)",
                       nghttp2_http2_strerror(code));
        stream_answer(s);
    } else if ((is_verdict && !may_run_out) || !s->upstream.ended) {
        s->stops_upload = true;
        s->code = code || s->upstream.ended ? code : NGHTTP2_INTERNAL_ERROR;
        if (!s->responded || s->upstream.delivered)
            reset_box(s, s->code);
        stream_resume(s, &h->upstream);
    }
    stream_release(s);
}

void stream_release(struct stream *s)
{
    if (s->box.open || s->upstream.open)
        return;
    stream_discard(s, &s->h->box);
    stream_discard(s, &s->h->upstream);
    exchange_free(s->exchange);
    free(s->held);
    block_clear(&s->held_head);
    buf_free(&s->filtered);
    LIST_REMOVE(s, link);
    s->h->stream_count--;
    free(s);
}
