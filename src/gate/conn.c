#include "gate/conn.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/asking/asking.h"
#include "gate/dial.h"
#include "gate/meter.h"
#include "gate/report.h"
#include "gate/sniff.h"
#include "gate/stream.h"
#include "policy/approvals/asked.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void drop_state(struct conn *conn)
{
    void *state = conn->state;
    conn->state = NULL;
    if (state)
        conn->protocol->drop(state);
}

void conn_hand_over(struct conn *conn, const struct protocol *next)
{
    drop_state(conn);
    /* What ends in the relay is still known by how it began. */
    if (next != &PROTOCOL_RELAY)
        conn->carried = next->name;
    conn->protocol = next;
    task_wake_in(&conn->task, -1);
    task_wake(&conn->task);
}

static void report_failure(struct conn *conn, const struct dial_failure *failure)
{
    box_report(conn->box, "network.failed",
               json_pack("{s:s,s:i,s:s}", "host", conn->host.text, "port", conn->port, "message",
                         failure->cause));
}

/* The box may leave before any protocol has asked how an early dial went. */
static void report_unheard_failure(struct conn *conn)
{
    const struct dial_result *result = conn->dial ? dial_result(conn->dial) : NULL;
    if (result && result->state == DIAL_FAILED && result->failure.denied)
        conn_deny(conn, &result->failure.denial);
    else if (result && result->state == DIAL_FAILED)
        report_failure(conn, &result->failure);
}

void conn_end(struct conn *conn, bool reset)
{
    conn->is_cut |= reset;
    reset = conn->is_cut;
    report_unheard_failure(conn);
    drop_state(conn);
    flow_close(&conn->inner, reset);
    flow_close(&conn->outer, reset);
    dial_free(&conn->dial, reset);
    if (conn->has_connected)
        box_report(conn->box, "network.closed",
                   json_pack("{s:s,s:i,s:s,s:I,s:I,s:I}", "host", conn->host.text, "port",
                             conn->port, "protocol", conn->carried, "bytes_up",
                             (json_int_t)conn->bytes_up, "bytes_down", (json_int_t)conn->bytes_down,
                             "duration_ms", (json_int_t)(clock_steady_ms() - conn->began_at)));
    task_drop(&conn->task);
    LIST_REMOVE(conn, link);
    conn->box->conn_count--;
    task_wake(conn->box->awaits_conns);
    free(conn);
}

static void conn_step(void *context)
{
    struct conn *conn = context;
    bool is_over = conn->is_cut || (conn->stream && conn->stream->was_reset);
    enum step next = is_over ? STEP_RESET : conn->protocol->step(conn);
    if (next != STEP_WAIT)
        conn_end(conn, next == STEP_RESET);
}

struct conn *conn_new(struct box *box, const struct host_name *host, uint16_t port,
                      const struct route_grant *route, const struct protocol *protocol)
{
    struct conn *conn = mem_zalloc(sizeof *conn);
    *conn = (struct conn){
        .box = box,
        .host = *host,
        .port = port,
        .route = *route,
        .protocol = protocol,
        .carried = PROTOCOL_RELAY.name,
        .began_at = clock_steady_ms(),
    };
    LIST_INSERT_HEAD(&box->conns, conn, link);
    box->conn_count++;
    task_init(&conn->task, conn_step, conn);
    meter_follow_route(conn);
    task_wake(&conn->task);
    return conn;
}

void conn_start(struct box *box, uint32_t stream, const struct host_name *host, uint16_t port,
                const struct route_grant *route, bool must_ask)
{
    struct conn *conn =
        conn_new(box, host, port, route, must_ask ? &PROTOCOL_ASKING : &PROTOCOL_SNIFF);
    conn->was_asked = must_ask;
    conn->stream = stream_accept(box->channel, stream, &conn->task);
    meter_wrap(conn);
}

static bool is_broken_by_change(const struct conn *conn, const struct policy *before,
                                const struct policy *now)
{
    return conn->was_asked ? asked_breaks_connection(before, now, &conn->host, conn->port)
                           : policy_breaks_connection(before, now, &conn->host, conn->port);
}

void conn_review(struct conn *conn, const struct policy *before)
{
    const struct policy *now = conn->box->policy;
    struct route_grant route;
    struct denial denial;
    bool is_allowed = now && policy_connect(now, &conn->host, conn->port, &route, &denial);
    bool ends_wait = is_allowed && conn->protocol == &PROTOCOL_ASKING;
    if (now && !is_allowed && conn->was_asked)
        is_allowed = asked_connect(now, &conn->host, conn->port, &route, &denial);
    if (now && !is_allowed)
        conn_deny(conn, &denial);
    if (ends_wait) {
        conn->was_asked = false;
        conn_hand_over(conn, &PROTOCOL_SNIFF);
    } else if (!is_allowed || is_broken_by_change(conn, before, now)) {
        conn_end(conn, true);
        return;
    }
    conn->route = route;
    meter_follow_route(conn);
}

bool conn_awaits_only_an_answer(const struct conn *conn)
{
    return (conn->protocol == &PROTOCOL_HTTP1 || conn->protocol == &PROTOCOL_HTTP2) &&
           conn->outer && conn->stream && conn->stream->got_eof && conn->stream->inbox.len == 0;
}

int conn_dial(struct conn *conn, bool plain_http, struct dial_failure *failure)
{
    if (conn->outer)
        return 1;
    struct dial_result *result = conn->dial ? dial_result(conn->dial) : NULL;
    bool is_spent = result && result->state == DIAL_CONNECTED && !result->flow;
    if (!result || is_spent || !dial_suits(conn->dial, plain_http)) {
        dial_free(&conn->dial, false);
        conn->dial = dial_start(conn, plain_http);
        return 0;
    }
    if (result->state == DIAL_PENDING)
        return 0;
    if (result->state == DIAL_CONNECTED) {
        conn->outer = result->flow;
        conn->dialled = result->address;
        result->flow = NULL;
        return 1;
    }
    *failure = result->failure;
    dial_free(&conn->dial, false);
    if (!failure->denied)
        report_failure(conn, failure);
    return -1;
}

bool conn_proxy_form(const struct conn *conn, const char **authorization)
{
    const struct dial_result *result = conn->outer && conn->dial ? dial_result(conn->dial) : NULL;
    bool ends_at_proxy = result && result->ends_at_proxy;
    *authorization =
        ends_at_proxy && *result->proxy.authorization ? result->proxy.authorization : NULL;
    return ends_at_proxy;
}

const char *conn_judge_request(const struct conn *conn, struct slice method, struct slice target,
                               struct denial *denial)
{
    const struct policy *policy = conn->box->policy;
    return conn->was_asked
               ? asked_request(policy, &conn->host, conn->port, method, target, denial)
               : policy_request(policy, &conn->host, conn->port, method, target, denial);
}

struct denial conn_denial(const struct conn *conn, enum denial_reason reason, const char *detail,
                          ...)
{
    struct denial denial = {.reason = reason, .host = conn->host, .port = conn->port};
    snprintf(denial.rule, sizeof denial.rule, "%s", conn->route.rule ? conn->route.rule : "");
    va_list args;
    va_start(args, detail);
    vsnprintf(denial.detail, sizeof denial.detail, detail, args);
    va_end(args);
    return denial;
}

void conn_deny(struct conn *conn, const struct denial *denial)
{
    AUTO_BUF struct buf fields = {.max = 2 * DOOR_MAX_DENIAL};
    report_denial(conn->box, denial, &fields);
    if (conn->stream)
        stream_reply(conn->stream, buf_slice(&fields));
}
