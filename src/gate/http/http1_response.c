/* HTTP/1.1 from the upstream to the box, and the answers that the gate gives itself. */
#include "gate/http/http1.h"

#include "base/mem.h"
#include "gate/http/hop.h"
#include "gate/http/tls.h"

/* The framing that a head asks for by itself. */
static struct http_body announced(const struct message *response)
{
    struct http_body body = {.framing = HTTP_BODY_LENGTH};
    if (!hop_length(response, &body.remaining))
        body.framing = HTTP_BODY_UNTIL_CLOSE;
    return body;
}

static void put_head(struct http1 *h, const struct message *response, int minor_version,
                     const struct http_body *sent)
{
    struct slice reason = response->reason;
    buf_printf(&h->box.out, "HTTP/1.%d %d %.*s\r\n", minor_version, response->status,
               (int)reason.len, reason.ptr);
    if (!http1_put_headers(&h->box.out, response, sent, SIZE_MAX, slice_str("Transfer-Encoding")))
        h->phase = HTTP1_ABORTED;
}

static void say_close(struct message *response)
{
    if (!hop_says(response, "close"))
        message_set(response, slice_str("Connection"), slice_str("close"));
}

static bool skip_request_body(struct http1 *h)
{
    struct slice in = buf_slice(&h->box.in), content;
    struct err e;
    while (http_body_take(&h->turn.up.body, &in, &content, &e) > 0)
        continue;
    buf_consume(&h->box.in, h->box.in.len - in.len);
    return h->turn.up.body.done;
}

void http1_answer(struct http1 *h, bool may_go_on)
{
    struct turn *turn = &h->turn;
    struct message head = {0};
    struct slice body = slice_str("");
    exchange_own_answer(turn->exchange, &head, &body);
    bool goes_on = may_go_on && turn->keeps_alive && turn->minor_version == 1 &&
                   !hop_says(&head, "close") && skip_request_body(h);
    if (!goes_on)
        say_close(&head);
    put_head(h, &head, 1, &(struct http_body){.remaining = body.len});
    if (!turn->is_head && !buf_append(&h->box.out, body.ptr, body.len))
        h->phase = HTTP1_ABORTED;
    http1_end_turn(h, goes_on);
}

void http1_break_off(struct http1 *h)
{
    flow_close(&h->conn->outer, true);
    if (h->turn.down.sent.framing == HTTP_BODY_UNTIL_CLOSE && !h->turn.down.done) {
        peer_flush(&h->box);
        h->phase = HTTP1_ABORTED;
    }
    http1_end_turn(h, false);
}

static bool fail(struct http1 *h, const char *what, const char *cause)
{
    relay_fail(h->turn.exchange, "%s%s", what, cause);
    http1_answer(h, false);
    return true;
}

/* From here on both directions are bodies that end with the connection. */
static void open_tunnel(struct http1 *h)
{
    struct turn *turn = &h->turn;
    struct http_body endless = {.framing = HTTP_BODY_UNTIL_CLOSE};
    turn->up.body = turn->up.sent = turn->down.body = turn->down.sent = endless;
    turn->up.done = turn->down.done = turn->keeps_alive = turn->awaits_continue = false;
}

static void send_final_head(struct http1 *h, const struct http_head *head, struct message *response)
{
    struct turn *turn = &h->turn;
    struct transfer *down = &turn->down;
    down->body = head->body;
    down->body.trailers = &down->trailers;
    down->sent = announced(response);
    down->done = head->body.done;
    bool unsized = !down->done && down->sent.framing == HTTP_BODY_UNTIL_CLOSE;
    /* A body that ends with the server's connection ends with the box's, and in the same way. */
    bool chunks =
        unsized && turn->minor_version == 1 && head->body.framing != HTTP_BODY_UNTIL_CLOSE;
    if (chunks)
        down->sent.framing = HTTP_BODY_CHUNKED;
    /* Nobody can tell whether a body that was never asked for will come. */
    turn->awaits_continue &= !turn->up.done;
    turn->keeps_alive &= head->keep_alive && !turn->awaits_continue && (chunks || !unsized);
    if (head->status == 101)
        open_tunnel(h);
    else if (!turn->keeps_alive)
        say_close(response);
    turn->responded = true;
    put_head(h, response, chunks ? 1 : head->minor_version, &down->sent);
}

static bool pass_head(struct http1 *h, const struct http_head *head)
{
    struct turn *turn = &h->turn;
    struct message response = {.status = head->status, .reason = head->reason};
    hop_copy_headers(&response, head);
    bool switches = head->status == 101, has_body = switches || !head->body.done;
    if (switches && !(turn->offers_websocket &&
                      slice_equals_nocase(message_get(&response, "upgrade"), "websocket")))
        return fail(h, "the server switched to a protocol that was not offered", "");
    if (!exchange_response(turn->exchange, &response, has_body)) {
        http1_answer(h, false);
    } else if (switches || head->status >= 200) {
        turn->filters = has_body && !exchange_leaves_body(turn->exchange);
        send_final_head(h, head, &response);
    } else if (turn->minor_version == 1) {
        turn->awaits_continue &= head->status != 100;
        put_head(h, &response, 1, &(struct http_body){.framing = HTTP_BODY_UNTIL_CLOSE});
    }
    return true;
}

static bool take_head(struct http1 *h)
{
    struct slice in = buf_slice(&h->upstream.in);
    struct http_head head;
    struct err e;
    h->turn.heard |= in.len > 0;
    int taken = h->turn.is_head ? http_take_response_to_head(&in, &head, &e)
                                : http_take_response(&in, &head, &e);
    if (taken < 0)
        return fail(h, "the server's response was refused: ", e.cause);
    if (taken > 0) {
        pass_head(h, &head);
        buf_consume(&h->upstream.in, h->upstream.in.len - in.len);
        return true;
    }
    if (!h->upstream.ended)
        return false;
    if (h->turn.heard || !h->has_relayed)
        return fail(h, "the server closed the connection without a response", "");
    /* Its close of an idle connection crossed the request. Clients retry on seeing just that. */
    http1_end_turn(h, false);
    return true;
}

static bool put_filtered(struct http1 *h)
{
    struct buf *filtered = &h->turn.filtered;
    bool fits = http1_put_content(&h->box.out, &h->turn.down, buf_slice(filtered));
    buf_consume(filtered, filtered->len);
    return fits;
}

/* Moves some of the content at the front of in. */
static bool pass_content(struct http1 *h, struct slice *in)
{
    struct turn *turn = &h->turn;
    struct slice content = slice_of(in->ptr, turn->content), taken;
    bool passed;
    if (turn->filters) {
        int result = exchange_body(turn->exchange, &content, &turn->filtered, RELAY_CHUNK);
        turn->filter_has_more = result > 0;
        passed = result >= 0 && put_filtered(h);
    } else {
        passed = http1_put_content(&h->box.out, &turn->down, content);
        content.len = 0;
    }
    slice_take(in, turn->content - content.len, &taken);
    turn->content = content.len;
    return passed;
}

static bool end_body(struct http1 *h)
{
    struct turn *turn = &h->turn;
    struct message trailers = {0};
    struct err e;
    if (turn->filters && !(exchange_body_end(turn->exchange, &turn->filtered) && put_filtered(h)))
        return false;
    if (http1_take_trailers(&turn->down, &trailers, &e) < 0)
        return false;
    if (trailers.header_count)
        exchange_trailers(turn->exchange, &trailers);
    return http1_put_end(&h->box.out, &turn->down, &trailers);
}

/* 1 if the box's queue is full, 0 if input is needed or the body has been read, -1 if it is bad. */
static int pass_what_has_come(struct http1 *h, struct slice *in)
{
    struct turn *turn = &h->turn;
    while (h->box.out.len < RELAY_CHUNK) {
        if (!turn->content && !turn->filter_has_more) {
            struct slice content;
            struct err e;
            int result = http_body_take(&turn->down.body, in, &content, &e);
            if (result <= 0)
                return result;
            *in = slice_of(content.ptr, content.len + in->len);
            turn->content = content.len;
        }
        if (!pass_content(h, in))
            return -1;
    }
    return 1;
}

static bool pass_body(struct http1 *h)
{
    const struct http_body *body = &h->turn.down.body;
    struct slice in = buf_slice(&h->upstream.in);
    size_t queued = h->box.out.len;
    int result = pass_what_has_come(h, &in);
    bool moved = in.len != h->upstream.in.len || h->box.out.len != queued;
    buf_consume(&h->upstream.in, h->upstream.in.len - in.len);
    if (result > 0 || (result == 0 && !body->done && !h->upstream.ended))
        return moved;
    bool closed = body->framing == HTTP_BODY_UNTIL_CLOSE && !h->upstream.broken;
    if (closed)
        tls_end_like(h->conn->inner, h->conn->outer);
    if (result < 0 || !(body->done || closed) || !end_body(h))
        http1_break_off(h);
    return true;
}

bool http1_download(struct http1 *h)
{
    if (h->turn.down.done || h->box.out.len >= RELAY_CHUNK)
        return false;
    if (h->turn.responded)
        return pass_body(h);
    bool moved = take_head(h);
    /* A short response then leaves in one piece. */
    if (h->phase == HTTP1_RELAYING && h->turn.responded && !h->turn.down.done)
        pass_body(h);
    return moved;
}
