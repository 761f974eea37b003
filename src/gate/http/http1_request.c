/* HTTP/1.1 from the box to the upstream. */
#include "gate/http/http1.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/http/hop.h"
#include "gate/http/tls.h"

#include <string.h>

void http1_refuse(struct http1 *h, const struct err *why)
{
    exchange_free(h->turn.exchange);
    h->turn.exchange = exchange_refuse(h->conn, why);
    if (h->turn.responded)
        http1_break_off(h);
    else
        http1_answer(h, false);
}

/* For bytes that the parser has refused: whether they were not even meant as a request. */
static bool is_another_protocol(struct slice in)
{
    struct slice line;
    while (in.len && (in.ptr[0] == '\r' || in.ptr[0] == '\n'))
        slice_take(&in, 1, &line);
    bool whole = slice_split(&in, '\n', &line);
    if (memmem(line.ptr, line.len, "HTTP/", 5))
        return false;
    return whole || memchr(line.ptr, 0, line.len) || !memchr(line.ptr, ' ', line.len);
}

/* A target may be a whole URL, whose authority the exchange then checks like Host. */
static int read_target(const struct conn *conn, const struct http_head *head, struct message *out,
                       struct err *e)
{
    out->target = head->target;
    if (slice_equals(head->method, "CONNECT"))
        return err_set(e, &ERR_BAD_HTTP, "CONNECT is not passed on: connect to the host directly");
    if (head->target.ptr[0] == '/' || slice_equals(head->target, "*"))
        return 0;
    const char *wanted = conn->secure ? "https://" : "http://";
    struct slice scheme;
    if (!slice_take(&out->target, strlen(wanted), &scheme) || !slice_equals_nocase(scheme, wanted))
        return err_set(e, &ERR_BAD_HTTP, "the target starts with neither / nor %s", wanted);
    const uint8_t *path = memchr(out->target.ptr, '/', out->target.len);
    slice_take(&out->target, path ? (size_t)(path - out->target.ptr) : out->target.len,
               &out->authority);
    if (!path)
        out->target = slice_str("/");
    return out->authority.len ? 0 : err_set(e, &ERR_BAD_HTTP, "the target names no host");
}

/* So that a fault which has already arrived keeps even the head from the upstream. */
static int check_body_so_far(struct http_body body, struct slice in, struct err *e)
{
    int result = 1;
    for (struct slice content; result > 0;)
        result = http_body_take(&body, &in, &content, e);
    return result;
}

static void note_request(struct turn *turn, const struct http_head *head)
{
    turn->minor_version = head->minor_version;
    turn->is_head = slice_equals(head->method, "HEAD");
    turn->keeps_alive = head->keep_alive;
    turn->awaits_continue = head->expects_continue;
    turn->up.body = turn->up.sent = head->body;
    turn->up.body.trailers = &turn->up.trailers;
}

/* Where Transfer-Encoding stood among the headers that are left, which all borrow from the head. */
static void note_encoding(struct turn *turn, const struct http_head *head)
{
    for (size_t i = 0; i < head->header_count; i++)
        if (slice_equals_nocase(head->headers[i].name, "transfer-encoding"))
            turn->encoding = head->headers[i].name;
    for (size_t i = 0; turn->encoding.len && i < turn->request->header_count; i++)
        turn->encoding_at += turn->request->headers[i].name.ptr < turn->encoding.ptr;
}

static void begin(struct http1 *h, const struct http_head *head)
{
    struct turn *turn = &h->turn;
    struct message *request = turn->request = mem_zalloc(sizeof *request);
    request->method = head->method;
    request->authority = slice_str("");
    request->has_body = !head->body.done;
    note_request(turn, head);
    struct err e;
    if (read_target(h->conn, head, request, &e) < 0 ||
        check_body_so_far(head->body, buf_slice(&h->box.in), &e) < 0) {
        http1_refuse(h, &e);
        return;
    }
    hop_copy_headers(request, head);
    hop_settle_request(request, head, &turn->options);
    note_encoding(turn, head);
    turn->exchange = exchange_begin(h->conn, request);
    turn->offers_websocket = message_has(request, "upgrade");
    if (relay_has_answer(turn->exchange))
        http1_answer(h, true);
    else if (exchange_is_held(turn->exchange))
        http1_hold(h);
    else
        h->phase = HTTP1_DIALLING;
}

static bool await_rest_of_head(struct http1 *h)
{
    struct err e;
    if (!h->deadline)
        h->deadline = clock_steady_ms() + SECONDS(RELAY_HEAD_SECONDS);
    if (h->box.ended)
        err_set(&e, &ERR_BAD_HTTP, "the request ends within its head");
    else if (relay_is_overdue(h->conn, h->deadline))
        err_set(&e, &ERR_SLOW_REQUEST, "the request's head took more than %d s",
                RELAY_HEAD_SECONDS);
    else
        return false;
    http1_refuse(h, &e);
    return true;
}

bool http1_take_request(struct http1 *h)
{
    struct slice in = buf_slice(&h->box.in);
    struct http_head head;
    struct err e;
    int taken = http_take_request(&in, &head, &e);
    if (taken == 0)
        return await_rest_of_head(h);
    h->deadline = 0;
    if (taken > 0) {
        /* The bytes stay where they are until the next read, which waits for the head to be sent.
         */
        buf_consume(&h->box.in, h->box.in.len - in.len);
        h->has_parsed = true;
        begin(h, &head);
    } else if (h->conn->secure && !h->has_parsed && is_another_protocol(in)) {
        relay_deny_protocol(h->conn, "the program sent something else");
        http1_end_turn(h, false);
    } else {
        http1_refuse(h, &e);
    }
    return true;
}

static bool put_head(struct http1 *h, bool to_proxy)
{
    const struct turn *turn = &h->turn;
    struct slice method = turn->request->method, target = turn->request->target;
    struct buf *out = &h->upstream.out;
    if (!http_target_is_valid(target))
        return false;
    buf_printf(out, "%.*s ", (int)method.len, method.ptr);
    if (to_proxy)
        buf_printf(out, "http://%s",
                   host_format(&h->conn->host, h->conn->port == 80 ? 0 : h->conn->port).text);
    if (!to_proxy || !slice_equals(target, "*"))
        buf_append(out, target.ptr, target.len);
    buf_printf(out, " HTTP/1.%d\r\n", turn->minor_version);
    return http1_put_headers(out, turn->request, &turn->up.sent, turn->encoding_at, turn->encoding);
}

/* The proxy's password is the host's, and TRACE would send it back. */
static int log_in_to_proxy(struct message *request, const char *authorization, struct err *e)
{
    message_remove(request, "proxy-authorization");
    if (!authorization)
        return 0;
    if (slice_equals_nocase(request->method, "TRACE") ||
        slice_equals_nocase(request->method, "TRACK"))
        return err_set(e, &ERR_BAD_HTTP, "TRACE is not sent through a proxy that needs a password");
    message_set(request, slice_str("Proxy-Authorization"), slice_str(authorization));
    return 0;
}

bool http1_send_request(struct http1 *h)
{
    struct turn *turn = &h->turn;
    /* The server has tired of a connection while its request was held. A client would try again. */
    if (turn->head_text.max && h->upstream.ended) {
        relay_fail(turn->exchange, "the server closed the connection while the request waited");
        http1_answer(h, false);
        return true;
    }
    int dialled = uplink_dial(&h->uplink, true);
    if (dialled == 0)
        return false;
    const char *authorization = NULL;
    bool to_proxy = dialled > 0 && !h->conn->secure && conn_proxy_form(h->conn, &authorization);
    struct err e;
    if (dialled < 0) {
        exchange_fail(turn->exchange, h->uplink.failure);
        http1_answer(h, false);
    } else if (to_proxy && log_in_to_proxy(turn->request, authorization, &e) < 0) {
        http1_refuse(h, &e);
    } else if (!put_head(h, to_proxy)) {
        buf_free(&h->upstream.out);
        relay_fail(turn->exchange, "a credential for this host cannot be written in a header");
        http1_answer(h, false);
    } else {
        mem_drop(&turn->request);
        turn->up.done = turn->up.body.done && !exchange_held_body(turn->exchange);
        exchange_note_sent(turn->exchange);
        h->phase = HTTP1_RELAYING;
    }
    return true;
}

static int end_upload(struct http1 *h, struct err *e)
{
    struct message trailers = {0};
    if (http1_take_trailers(&h->turn.up, &trailers, e) < 0)
        return -1;
    exchange_request_trailers(h->turn.exchange, &trailers);
    if (!http1_put_end(&h->upstream.out, &h->turn.up, &trailers))
        return err_set(e, &ERR_BAD_HTTP, "the request's trailers cannot be passed on");
    return 0;
}

/* The server learns of a half-close as it would have without us, and decides what it means. */
static bool pass_half_close(struct http1 *h)
{
    if (!h->box.ended || h->box.in.len)
        return false;
    tls_end_like(h->conn->outer, h->conn->inner);
    return peer_finish(&h->upstream);
}

bool http1_upload(struct http1 *h)
{
    struct transfer *up = &h->turn.up;
    if (!up->done && exchange_held_body(h->turn.exchange))
        return http1_upload_held(h);
    struct slice in = buf_slice(&h->box.in), content;
    struct err e;
    int result = 1;
    while (result > 0 && !up->body.done && h->upstream.out.len < RELAY_CHUNK) {
        result = http_body_take(&up->body, &in, &content, &e);
        if (result > 0)
            http1_put_content(&h->upstream.out, up, content);
    }
    bool moved = in.len != h->box.in.len;
    buf_consume(&h->box.in, h->box.in.len - in.len);
    if (result < 0 || (up->body.done && !up->done && end_upload(h, &e) < 0)) {
        flow_close(&h->conn->outer, true);
        http1_refuse(h, &e);
        return true;
    }
    return pass_half_close(h) || moved;
}
