/* PROTOCOL_TLS. The box's handshake pauses at its hello until the upstream's is over, so that both
 * connections speak the HTTP version that box and server would have agreed on. */
#include "base/clock.h"
#include "base/mem.h"
#include "gate/http/relay.h"
#include "gate/http/tls.h"

#include <stdio.h>
#include <stdlib.h>

enum { HANDSHAKE_SECONDS = 30 };

struct opening {
    struct conn *conn;
    enum { AWAITING_OFFER, DIALLING, GREETING_UPSTREAM, GREETING_BOX } phase;
    unsigned offer;
    int64_t deadline;
    struct dial_failure failure; /* of the upstream, once conn->outer is NULL again */
};

enum progress { PROGRESS_WAIT, PROGRESS_AGAIN, PROGRESS_OPEN, PROGRESS_FAILED };

static void start_clock(struct opening *o)
{
    o->deadline = clock_steady_ms() + SECONDS(HANDSHAKE_SECONDS);
}

/* Turns a wait into a failure once it has been too long. */
static int within_deadline(struct opening *o, int result, struct dial_failure *failure)
{
    if (result != 0 || !relay_is_overdue(o->conn, o->deadline))
        return result;
    *failure = (struct dial_failure){0};
    snprintf(failure->cause, sizeof failure->cause,
             "the %s did not finish its TLS handshake in %d s",
             o->phase == GREETING_UPSTREAM ? "server" : "program", HANDSHAKE_SECONDS);
    return -1;
}

static void report(struct conn *conn, struct dial_failure *failure)
{
    if (failure->denied)
        conn_deny(conn, &failure->denial);
    else
        box_report(conn->box, "network.failed",
                   json_pack("{ss si ss}", "host", conn->host.text, "port", conn->port, "message",
                             failure->cause));
    failure->reported = true;
}

static enum progress await_offer(struct opening *o)
{
    struct dial_failure failure;
    int result = within_deadline(o, tls_await_offer(o->conn->inner, &o->offer, &failure), &failure);
    if (result == 0)
        return PROGRESS_WAIT;
    if (result < 0) {
        report(o->conn, &failure);
        return PROGRESS_FAILED;
    }
    if (o->offer == ALPN_OTHER) {
        relay_deny_protocol(o->conn, "the program's ALPN names another protocol");
        return PROGRESS_FAILED;
    }
    o->phase = DIALLING;
    return PROGRESS_AGAIN;
}

/* With no upstream the handshake goes on all the same: only an HTTP answer can tell the reason. */
static enum progress greet_box_next(struct opening *o)
{
    unsigned fallback = o->offer & ALPN_HTTP1 ? ALPN_HTTP1 : ALPN_HTTP2;
    tls_select(o->conn->inner, o->conn->outer ? tls_selected(o->conn->outer) : fallback);
    start_clock(o);
    o->phase = GREETING_BOX;
    return PROGRESS_AGAIN;
}

static enum progress dial(struct opening *o)
{
    int result = conn_dial(o->conn, false, &o->failure);
    if (result == 0)
        return PROGRESS_WAIT;
    if (result < 0) {
        if (o->failure.denied)
            report(o->conn, &o->failure);
        return greet_box_next(o);
    }
    tls_wrap_outer(o->conn, tls_alpn(o->offer));
    start_clock(o);
    o->phase = GREETING_UPSTREAM;
    return PROGRESS_AGAIN;
}

static enum progress greet_upstream(struct opening *o)
{
    int result = within_deadline(o, tls_handshake(o->conn->outer, &o->failure), &o->failure);
    if (result == 0)
        return PROGRESS_WAIT;
    if (result > 0 && (tls_selected(o->conn->outer) & ~(o->offer & ~ALPN_OTHER))) {
        o->failure =
            (struct dial_failure){.cause = "the server chose an ALPN that was not offered"};
        result = -1;
    }
    if (result < 0) {
        report(o->conn, &o->failure);
        flow_close(&o->conn->outer, false);
    }
    return greet_box_next(o);
}

static enum progress greet_box(struct opening *o)
{
    struct dial_failure failure;
    int result = within_deadline(o, tls_handshake(o->conn->inner, &failure), &failure);
    if (result < 0)
        report(o->conn, &failure);
    return result < 0 ? PROGRESS_FAILED : result ? PROGRESS_OPEN : PROGRESS_WAIT;
}

static enum progress advance(struct opening *o)
{
    switch (o->phase) {
    case AWAITING_OFFER:
        return await_offer(o);
    case DIALLING:
        return dial(o);
    case GREETING_UPSTREAM:
        return greet_upstream(o);
    case GREETING_BOX:
        return greet_box(o);
    }
    return PROGRESS_FAILED;
}

static void hand_over(struct conn *conn, struct dial_failure failure)
{
    bool http2 = tls_selected(conn->inner) == ALPN_HTTP2;
    const struct dial_failure *lost = conn->outer ? NULL : &failure;
    conn->secure = true;
    task_wake_in(&conn->task, -1);
    conn_hand_over(conn, http2 ? &PROTOCOL_HTTP2 : &PROTOCOL_HTTP1);
    conn->state = http2 ? http2_open(conn, lost) : http1_open(conn, lost);
}

static enum step step(struct conn *conn)
{
    struct opening *o = conn->state;
    if (!o) {
        conn->state = o = mem_zalloc(sizeof *o);
        o->conn = conn;
        start_clock(o);
        tls_wrap_inner(conn);
    }
    enum progress progress = PROGRESS_AGAIN;
    while (progress == PROGRESS_AGAIN)
        progress = advance(o);
    if (progress == PROGRESS_OPEN)
        hand_over(conn, o->failure);
    return progress == PROGRESS_FAILED ? STEP_CLOSE : STEP_WAIT;
}

const struct protocol PROTOCOL_TLS = {.name = "tls", .step = step, .drop = free};
