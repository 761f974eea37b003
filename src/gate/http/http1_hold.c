/* A request that waits for its budget. If its body is gathered, that goes upstream with a length.
 */
#include "gate/http/http1.h"

#include "base/clock.h"

/* A client that has hung up by then is taken to have given up, rather than to have half-closed. */
static const int64_t PATIENCE_AFTER_END = SECONDS(2);

void http1_hold(struct http1 *h)
{
    struct turn *turn = &h->turn;
    /* The request borrows from the input, which is about to be read into. */
    turn->head_text = h->box.in;
    h->box.in = (struct buf){.max = turn->head_text.max};
    buf_append(&h->box.in, buf_slice(&turn->head_text).ptr, turn->head_text.len);
    if (turn->awaits_continue && exchange_held_body(turn->exchange)) {
        if (turn->minor_version == 1)
            buf_printf(&h->box.out, "HTTP/1.1 100 Continue\r\n\r\n");
        turn->awaits_continue = false;
    }
    h->deadline = clock_steady_ms() + PATIENCE_AFTER_END;
    h->phase = HTTP1_HOLDING;
}

static int gather(struct http1 *h, struct err *e)
{
    struct slice in = buf_slice(&h->box.in), content;
    int result;
    while ((result = http_body_take(&h->turn.up.body, &in, &content, e)) > 0)
        exchange_hold_content(h->turn.exchange, content);
    buf_consume(&h->box.in, h->box.in.len - in.len);
    return result;
}

bool http1_await_budget(struct http1 *h)
{
    struct turn *turn = &h->turn;
    const struct buf *body = exchange_held_body(turn->exchange);
    struct err e;
    if (body && gather(h, &e) < 0) {
        http1_refuse(h, &e);
        return true;
    }
    int outcome = exchange_await_budget(turn->exchange, turn->up.body.done);
    if (outcome < 0) {
        http1_answer(h, true);
    } else if (outcome > 0) {
        if (body)
            turn->up.sent = (struct http_body){HTTP_BODY_LENGTH, .remaining = body->len};
        h->deadline = 0;
        h->phase = HTTP1_DIALLING;
    } else if (h->box.ended && relay_is_overdue(h->conn, h->deadline)) {
        http1_end_turn(h, false);
        return true;
    }
    return outcome != 0;
}

bool http1_upload_held(struct http1 *h)
{
    struct buf *body = exchange_held_body(h->turn.exchange);
    if (h->upstream.out.len >= RELAY_CHUNK)
        return false;
    size_t len = body->len < RELAY_CHUNK ? body->len : RELAY_CHUNK;
    http1_put_content(&h->upstream.out, &h->turn.up, slice_of(body->data, len));
    buf_consume(body, len);
    h->turn.up.done = body->len == 0;
    if (h->turn.up.done)
        buf_free(body);
    return true;
}
