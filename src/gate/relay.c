/* Bytes both ways, untouched. Between a bare stream and a bare socket they skip its buffers. */
#include "base/mem.h"
#include "gate/conn.h"
#include "gate/lane.h"
#include "gate/meter.h"
#include "gate/pour.h"
#include "gate/socket.h"
#include "gate/stream.h"

#include <stdlib.h>

struct relay {
    struct lane up, down;
    bool is_bare, is_bulk;
};

/* What is not taken stays in the inbox, and pump() finds out why. */
static size_t send_at_once(void *context, struct slice bytes)
{
    struct conn *conn = context;
    const struct relay *r = conn->state;
    bytes.len = min_u64(bytes.len, meter_allowance(conn, UPWARD));
    if (r->up.state != LANE_OPEN || r->up.held.len || bytes.len == 0)
        return 0;
    ssize_t n = conn->outer->ops->write(conn->outer, bytes);
    if (n <= 0)
        return 0;
    meter_count(conn, UPWARD, (size_t)n);
    return (size_t)n;
}

static void send_inbox(struct conn *conn)
{
    struct stream *s = conn->stream;
    for (size_t n; (n = send_at_once(conn, buf_slice(&s->inbox)));)
        stream_consume(s, n);
}

static struct relay *begin(struct conn *conn)
{
    struct relay *r = conn->state = mem_zalloc(sizeof *r);
    r->is_bare = conn->inner == &conn->metered && socket_is_bare(conn->outer);
    if (r->is_bare)
        conn->stream->shortcut = send_at_once;
    return r;
}

static enum step judge(const struct conn *conn, const struct relay *r)
{
    if (r->up.state == LANE_SOURCE_FAILED || r->down.state == LANE_SOURCE_FAILED)
        return STEP_RESET;
    /* When one side stops taking bytes, what it had sent is still passed on. */
    bool box_has_left = r->down.state == LANE_SINK_FAILED || !conn->stream->channel;
    if (r->up.state == LANE_OPEN || (r->down.state == LANE_OPEN && !box_has_left))
        return STEP_WAIT;
    bool is_whole = r->up.state == LANE_FINISHED || (r->up.saw_eof && r->up.held.len == 0);
    return is_whole ? STEP_CLOSE : STEP_RESET;
}

static enum step relay_step(struct conn *conn)
{
    struct dial_failure failure;
    int dialled = conn_dial(conn, false, &failure);
    if (dialled < 0 && failure.denied)
        conn_deny(conn, &failure.denial);
    if (dialled <= 0)
        return dialled < 0 ? STEP_RESET : STEP_WAIT;
    struct relay *r = conn->state ? conn->state : begin(conn);
    if (r->is_bare)
        send_inbox(conn);
    lane_pump(&r->up, conn->inner, conn->outer);
    bool may_pour = r->is_bare && r->down.held.len == 0 && !r->down.saw_eof;
    if (r->down.state == LANE_OPEN && !(may_pour && pour(conn, conn->outer, &r->is_bulk)))
        lane_pump(&r->down, conn->outer, conn->inner);
    return judge(conn, r);
}

static void relay_drop(void *state)
{
    struct relay *r = state;
    buf_free(&r->up.held);
    buf_free(&r->down.held);
    free(r);
}

const struct protocol PROTOCOL_RELAY = {"tcp", relay_step, relay_drop};
