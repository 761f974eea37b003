/* PROTOCOL_HTTP1: the life of a connection, from one request to the next. */
#include "gate/http/http1.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

static void clear_turn(struct turn *turn)
{
    exchange_free(turn->exchange);
    free(turn->request);
    buf_free(&turn->head_text);
    buf_free(&turn->options);
    buf_free(&turn->up.trailers);
    buf_free(&turn->down.trailers);
    buf_free(&turn->filtered);
    *turn = (struct turn){.options = {.max = 2 * (size_t)HTTP_MAX_HEAD},
                          .up.trailers = {.max = HTTP_MAX_TRAILERS},
                          .down.trailers = {.max = HTTP_MAX_TRAILERS},
                          .filtered = {.max = RELAY_MAX_FILTERED}};
}

void *http1_open(struct conn *conn, const struct dial_failure *lost)
{
    struct http1 *h = mem_zalloc(sizeof *h);
    h->conn = conn;
    h->box = peer_of(&conn->inner);
    h->upstream = peer_of(&conn->outer);
    h->uplink = uplink_of(conn, lost);
    clear_turn(&h->turn);
    return h;
}

void http1_end_turn(struct http1 *h, bool keeps_alive)
{
    clear_turn(&h->turn);
    h->deadline = 0;
    if (h->phase != HTTP1_ABORTED)
        h->phase = keeps_alive ? HTTP1_IDLE : HTTP1_CLOSING;
}

static bool could_be_response(struct slice in)
{
    return memcmp(in.ptr, "HTTP/", min_u64(in.len, 5)) == 0;
}

/* Between requests the server may close, often after a 408. Whatever it says then answers nothing
 * and has passed no exchange, so the box sees only the close. But a server may answer the first
 * request before reading it. */
static bool upstream_has_left(struct http1 *h)
{
    struct slice said = buf_slice(&h->upstream.in);
    if (h->has_relayed)
        return said.len || h->upstream.ended || h->upstream.deaf;
    if (h->conn->secure && !could_be_response(said)) {
        relay_deny_protocol(h->conn, "the server began with something else");
        return true;
    }
    return h->upstream.ended && !said.len && !h->box.in.len;
}

static bool await_request(struct http1 *h)
{
    if (upstream_has_left(h) || (h->box.ended && !h->box.in.len)) {
        http1_end_turn(h, false);
        return true;
    }
    return h->box.in.len && h->box.out.len < RELAY_CHUNK && http1_take_request(h);
}

/* A server may go on reading after it has answered. */
static bool upload_goes_on(const struct http1 *h)
{
    if (h->upstream.ended || h->upstream.deaf || h->upstream.finished || h->turn.awaits_continue)
        return false;
    return !h->turn.up.done || h->upstream.out.len;
}

static bool relay(struct http1 *h)
{
    struct turn *turn = &h->turn;
    bool moved = http1_upload(h);
    moved |= peer_flush(&h->upstream);
    if (h->phase == HTTP1_RELAYING)
        moved |= http1_download(h);
    if (h->phase != HTTP1_RELAYING || !turn->down.done || upload_goes_on(h))
        return moved;
    h->has_relayed = true;
    http1_end_turn(h, turn->keeps_alive && turn->up.done);
    return true;
}

static bool advance(struct http1 *h)
{
    switch (h->phase) {
    case HTTP1_IDLE:
        return await_request(h);
    case HTTP1_HOLDING:
        return http1_await_budget(h);
    case HTTP1_DIALLING:
        return http1_send_request(h);
    case HTTP1_RELAYING:
        return relay(h);
    case HTTP1_CLOSING:
    case HTTP1_ABORTED:
        break;
    }
    return false;
}

static bool run_round(struct http1 *h)
{
    bool moved = h->phase != HTTP1_DIALLING && peer_fill(&h->box, RELAY_CHUNK);
    moved |= peer_fill(&h->upstream, HTTP_MAX_RESPONSE_HEAD);
    if (h->box.broken || h->box.deaf)
        h->phase = HTTP1_ABORTED;
    for (int i = 0; i < RELAY_ROUNDS && advance(h); i++)
        moved = true;
    return (h->phase != HTTP1_ABORTED && peer_flush(&h->box)) || moved;
}

static enum step step(struct conn *conn)
{
    if (!conn->state)
        conn->state = http1_open(conn, NULL);
    struct http1 *h = conn->state;
    bool moved = true;
    for (int i = 0; i < RELAY_ROUNDS && moved && h->phase < HTTP1_CLOSING; i++)
        moved = run_round(h);
    if (h->phase == HTTP1_ABORTED)
        return STEP_RESET;
    if (h->phase == HTTP1_CLOSING) {
        peer_close(&h->upstream);
        return peer_linger(&h->box, conn, &h->deadline);
    }
    if (moved) {
        task_wake(&conn->task);
    } else if (h->phase != HTTP1_DIALLING) {
        peer_rest(&h->box);
        peer_rest(&h->upstream);
        buf_free(&h->turn.filtered);
    }
    return STEP_WAIT;
}

static void drop(void *state)
{
    struct http1 *h = state;
    clear_turn(&h->turn);
    peer_drop(&h->box);
    peer_drop(&h->upstream);
    uplink_drop(&h->uplink);
    free(h);
}

const struct protocol PROTOCOL_HTTP1 = {.name = "http/1.1", .step = step, .drop = drop};
