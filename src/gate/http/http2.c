/* PROTOCOL_HTTP2: bytes between the flows and the sessions, and the life of the connection. */
#include "gate/http/http2.h"

#include "base/mem.h"

#include <stdlib.h>

void *http2_open(struct conn *conn, const struct dial_failure *lost)
{
    struct http2 *h = mem_zalloc(sizeof *h);
    h->conn = conn;
    h->stream_limit = HTTP2_FIRST_STREAM_LIMIT;
    h->uplink = uplink_of(conn, lost);
    http2_side_open(h, &h->box, &conn->inner);
    http2_side_open(h, &h->upstream, &conn->outer);
    return h;
}

struct http2_use http2_use_of(const struct box *box)
{
    struct http2_use use = {0};
    for (const struct conn *c = LIST_FIRST(&box->conns); c; c = LIST_NEXT(c, link)) {
        if (c->protocol != &PROTOCOL_HTTP2 || !c->state)
            continue;
        const struct http2 *h = c->state;
        use.streams += h->stream_count;
        use.borrowed += h->box.borrowed + h->upstream.borrowed;
    }
    return use;
}

void http2_go_away(struct http2 *h, uint32_t code)
{
    if (h->said_goaway)
        return;
    h->said_goaway = true;
    nghttp2_submit_goaway(h->box.session, 0,
                          nghttp2_session_get_last_proc_stream_id(h->box.session), code, NULL, 0);
}

static bool receive(struct side *side)
{
    struct peer *peer = &side->peer;
    if (!side->session ||
        nghttp2_session_get_outbound_queue_size(side->session) > HTTP2_MAX_QUEUED_FRAMES ||
        !peer_fill(peer, RELAY_CHUNK))
        return false;
    if (peer->in.len && nghttp2_session_mem_recv(side->session, peer->in.data, peer->in.len) < 0)
        peer->ended = peer->broken = true;
    buf_consume(&peer->in, peer->in.len);
    return true;
}

static bool transmit(struct side *side)
{
    struct peer *peer = &side->peer;
    bool moved = false;
    http2_side_settle(side);
    while (side->session && *peer->flow && peer->out.len < RELAY_CHUNK) {
        const uint8_t *bytes;
        ssize_t len = nghttp2_session_mem_send(side->session, &bytes);
        if (len < 0 || (len > 0 && !buf_append(&peer->out, bytes, (size_t)len)))
            peer->ended = peer->broken = true;
        if (len <= 0)
            break;
        moved = true;
    }
    return peer_flush(peer) || moved;
}

static bool is_over(const struct side *side)
{
    return side->peer.ended || (!nghttp2_session_want_read(side->session) &&
                                !nghttp2_session_want_write(side->session));
}

/* What has arrived whole is still delivered; the other streams fail. */
static void lose_upstream(struct http2 *h)
{
    peer_close(&h->upstream.peer);
    http2_side_drop(&h->upstream);
    for (struct stream *s = LIST_FIRST(&h->streams), *next; s; s = next) {
        next = LIST_NEXT(s, link);
        if (s->upstream.open)
            stream_closed_by_upstream(s, NGHTTP2_INTERNAL_ERROR);
    }
    http2_go_away(h, NGHTTP2_NO_ERROR);
}

static bool tend_upstream(struct http2 *h)
{
    if (!h->upstream.session)
        return false;
    bool failed = h->wants_upstream && uplink_dial(&h->uplink, false) < 0;
    if (failed || is_over(&h->upstream)) {
        lose_upstream(h);
        return true;
    }
    return transmit(&h->upstream);
}

/* Sending on one side can queue frames for the other without moving a byte. */
static bool run_round(struct http2 *h)
{
    bool moved = receive(&h->box);
    moved |= receive(&h->upstream);
    for (struct stream *s = LIST_FIRST(&h->streams); s; s = LIST_NEXT(s, link))
        moved |= s->held && stream_await_budget(s);
    moved |= tend_upstream(h);
    moved |= transmit(&h->box);
    moved |= tend_upstream(h);
    return moved;
}

static void drop_streams(struct http2 *h)
{
    for (struct stream *s = LIST_FIRST(&h->streams), *next; s; s = next) {
        next = LIST_NEXT(s, link);
        s->box.open = s->upstream.open = false;
        stream_release(s);
    }
}

static void start_closing(struct http2 *h)
{
    if (h->upstream.session) {
        nghttp2_session_terminate_session(h->upstream.session, NGHTTP2_NO_ERROR);
        transmit(&h->upstream);
    }
    peer_close(&h->upstream.peer);
    http2_side_drop(&h->upstream);
    drop_streams(h);
    h->box.borrowed = 0;
    h->closing = true;
    h->deadline = 0;
}

static enum step step(struct conn *conn)
{
    if (!conn->state)
        conn->state = http2_open(conn, NULL);
    struct http2 *h = conn->state;
    bool moved = true;
    for (int i = 0; i < RELAY_ROUNDS && moved && !h->closing; i++) {
        moved = run_round(h);
        if (is_over(&h->box) || h->box.peer.deaf ||
            (h->deadline && relay_is_overdue(conn, h->deadline)))
            start_closing(h);
    }
    if (h->closing)
        return peer_linger(&h->box.peer, conn, &h->deadline);
    if (moved) {
        task_wake(&conn->task);
    } else {
        peer_rest(&h->box.peer);
        peer_rest(&h->upstream.peer);
    }
    return STEP_WAIT;
}

static void drop(void *state)
{
    struct http2 *h = state;
    http2_side_drop(&h->box);
    http2_side_drop(&h->upstream);
    drop_streams(h);
    uplink_drop(&h->uplink);
    free(h);
}

const struct protocol PROTOCOL_HTTP2 = {.name = "h2", .step = step, .drop = drop};
