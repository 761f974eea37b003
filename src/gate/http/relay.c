#include "gate/http/relay.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>

struct peer peer_of(struct flow **flow)
{
    return (struct peer){
        .flow = flow, .in = {.max = RELAY_MAX_QUEUED}, .out = {.max = RELAY_MAX_QUEUED}};
}

bool peer_fill(struct peer *peer, size_t enough)
{
    bool changed = false;
    while (*peer->flow && !peer->ended && peer->in.len < enough) {
        ssize_t n = flow_read_into(*peer->flow, &peer->in, enough - peer->in.len);
        if (n == FLOW_WAIT)
            break;
        peer->ended = n <= 0;
        peer->broken = n < 0;
        changed = true;
    }
    return changed;
}

bool peer_flush(struct peer *peer)
{
    size_t before = peer->out.len;
    if (before && *peer->flow && !peer->deaf)
        peer->deaf = flow_flush(*peer->flow, &peer->out) == FLOW_FAILED;
    if (peer->deaf)
        buf_free(&peer->out);
    return peer->out.len != before;
}

bool peer_finish(struct peer *peer)
{
    if (!*peer->flow || peer->finished || peer->deaf || peer->out.len)
        return false;
    int result = (*peer->flow)->ops->finish(*peer->flow);
    peer->finished = result == 0;
    peer->deaf = result == FLOW_FAILED;
    return result != FLOW_WAIT;
}

enum step peer_linger(struct peer *peer, struct conn *conn, int64_t *deadline)
{
    peer_flush(peer);
    peer_finish(peer);
    buf_free(&peer->in);
    if (peer_fill(peer, RELAY_CHUNK))
        task_wake(&conn->task);
    buf_free(&peer->in);
    if (peer->broken || peer->deaf)
        return STEP_RESET;
    if (!peer->finished)
        return STEP_WAIT;
    if (!*deadline)
        *deadline = clock_steady_ms() + SECONDS(RELAY_LINGER_SECONDS);
    return peer->ended || relay_is_overdue(conn, *deadline) ? STEP_CLOSE : STEP_WAIT;
}

void peer_rest(struct peer *peer)
{
    if (peer->in.len == 0)
        buf_free(&peer->in);
    if (peer->out.len == 0)
        buf_free(&peer->out);
}

void peer_close(struct peer *peer)
{
    peer_finish(peer);
    flow_close(peer->flow, false);
    peer_drop(peer);
}

void peer_drop(struct peer *peer)
{
    buf_free(&peer->in);
    buf_free(&peer->out);
}

static void keep_failure(struct uplink *uplink, const struct dial_failure *failure)
{
    uplink->failure = mem_zalloc(sizeof *failure);
    *uplink->failure = *failure;
}

struct uplink uplink_of(struct conn *conn, const struct dial_failure *lost)
{
    struct uplink uplink = {.conn = conn};
    if (lost)
        keep_failure(&uplink, lost);
    return uplink;
}

int uplink_dial(struct uplink *uplink, bool plain_http)
{
    if (uplink->failure)
        return -1;
    if (uplink->conn->outer)
        return 1;
    struct dial_failure failure = {.cause = "the connection to the server has closed"};
    int result = uplink->conn->secure ? -1 : conn_dial(uplink->conn, plain_http, &failure);
    if (result < 0)
        keep_failure(uplink, &failure);
    return result;
}

void uplink_drop(struct uplink *uplink)
{
    mem_drop(&uplink->failure);
}

bool relay_is_overdue(struct conn *conn, int64_t deadline)
{
    int64_t left = deadline - clock_steady_ms();
    if (left > 0)
        task_wake_in(&conn->task, left);
    return left <= 0;
}

void relay_deny_protocol(struct conn *conn, const char *evidence)
{
    const char *need = conn->route.bounds_spending      ? "a budget"
                       : conn->route.restricts_requests ? "a rule on requests"
                       : conn->route.has_secret         ? "a secret"
                                                        : "an identity";
    struct denial denial =
        conn_denial(conn, DENIAL_PROTOCOL,
                    "TLS is opened here for %s, so only HTTP can pass, and %s", need, evidence);
    conn_deny(conn, &denial);
}

bool relay_has_answer(const struct exchange *x)
{
    struct message head;
    struct slice body;
    return exchange_own_answer(x, &head, &body);
}

void relay_fail(struct exchange *x, const char *fmt, ...)
{
    struct dial_failure failure = {0};
    va_list args;
    va_start(args, fmt);
    vsnprintf(failure.cause, sizeof failure.cause, fmt, args);
    va_end(args);
    exchange_fail(x, &failure);
}
