/* Bytes both ways, untouched. Between a bare stream and a bare socket they skip its buffers. */
#include "base/mem.h"
#include "gate/conn.h"
#include "gate/http/tls.h"
#include "gate/meter.h"
#include "gate/pour.h"
#include "gate/socket.h"
#include "gate/stream.h"

#include <stdlib.h>

enum { BUFFER_SIZE = FRAME_MAX_DATA };

enum lane_state { LANE_OPEN, LANE_FINISHED, LANE_SOURCE_FAILED, LANE_SINK_FAILED };

struct lane {
    enum lane_state state;
    struct buf held;
    bool saw_eof;
};

struct relay {
    struct lane up, down;
    bool is_bare, is_bulk;
};

static enum lane_state pump(struct lane *lane, struct flow *from, struct flow *to)
{
    for (;;) {
        int status = flow_flush(to, &lane->held);
        if (status == 0 && lane->saw_eof && (status = to->ops->finish(to)) == 0)
            return LANE_FINISHED;
        if (status < 0)
            return status == FLOW_WAIT ? LANE_OPEN : LANE_SINK_FAILED;
        ssize_t n = flow_read_into(from, &lane->held, BUFFER_SIZE);
        if (n < 0) {
            buf_free(&lane->held);
            return n == FLOW_WAIT ? LANE_OPEN : LANE_SOURCE_FAILED;
        }
        lane->saw_eof = n == 0;
        if (lane->saw_eof)
            tls_end_like(to, from);
    }
}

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
    r->up.held.max = r->down.held.max = BUFFER_SIZE;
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
    if (r->up.state == LANE_OPEN)
        r->up.state = pump(&r->up, conn->inner, conn->outer);
    bool may_pour = r->is_bare && r->down.held.len == 0 && !r->down.saw_eof;
    if (r->down.state == LANE_OPEN && !(may_pour && pour(conn, conn->outer, &r->is_bulk)))
        r->down.state = pump(&r->down, conn->outer, conn->inner);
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
