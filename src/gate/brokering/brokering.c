#include "gate/brokering/brokering.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "gate/boxes.h"
#include "gate/http/relay.h"
#include "gate/http/tls.h"
#include "gate/link.h"
#include "gate/meter.h"
#include "gate/socket.h"

#include <stdio.h>
#include <stdlib.h>

static const int64_t HANDSHAKE_PATIENCE = SECONDS(30);

/* The daemon's socket, counted as a box's stream is. */
struct counted {
    struct flow flow, *socket;
    struct conn *conn;
};

static ssize_t count(struct conn *conn, enum direction direction, ssize_t n)
{
    if (n > 0 && (uint64_t)n > meter_allowance(conn, direction)) {
        meter_count(conn, direction, meter_allowance(conn, direction));
        meter_refuse(conn, direction);
        return FLOW_FAILED;
    }
    if (n > 0)
        meter_count(conn, direction, (size_t)n);
    return n;
}

static ssize_t counted_read(struct flow *flow, uint8_t *out, size_t size)
{
    struct counted *c = (struct counted *)flow;
    return count(c->conn, UPWARD, c->socket->ops->read(c->socket, out, size));
}

static ssize_t counted_write(struct flow *flow, struct slice bytes)
{
    struct counted *c = (struct counted *)flow;
    return count(c->conn, DOWNWARD, c->socket->ops->write(c->socket, bytes));
}

static int counted_finish(struct flow *flow)
{
    struct counted *c = (struct counted *)flow;
    return c->socket->ops->finish(c->socket);
}

static void counted_close(struct flow *flow, bool reset)
{
    flow_close(&((struct counted *)flow)->socket, reset);
    free(flow);
}

static const struct flow_ops COUNTED = {counted_read, counted_write, counted_finish, counted_close};

/* With no upstream it goes on all the same: the HTTP answer tells the reason. */
static enum step secure_step(struct conn *conn)
{
    struct dial_failure failure = {0};
    int status = 1;
    if (!conn->outer && (status = conn_dial(conn, false, &failure)) > 0)
        tls_wrap_outer(conn, tls_alpn(ALPN_HTTP1));
    if (status > 0)
        status = tls_handshake(conn->outer, &failure);
    if (status == 0 && !relay_is_overdue(conn, conn->began_at + HANDSHAKE_PATIENCE))
        return STEP_WAIT;
    if (status == 0)
        snprintf(failure.cause, sizeof failure.cause, "no TLS connection could be made in time");
    if (status <= 0)
        flow_close(&conn->outer, false);
    conn->secure = true;
    conn_hand_over(conn, &PROTOCOL_HTTP1);
    conn->state = http1_open(conn, status > 0 ? NULL : &failure);
    return STEP_WAIT;
}

static const struct protocol PROTOCOL_SECURE = {"tls", secure_step, free};

static int dial(const json_t *order, int *fd, struct err *e)
{
    const struct box asker = {.principal = json_text_at(order, "principal", "")};
    struct box *box = boxes_find_peer(&asker, json_text_at(order, "box", ""));
    uint16_t port = (uint16_t)json_integer_at(order, "port");
    struct host_name host;
    struct route_grant route;
    struct denial denial = {.port = port};
    if (!box || !box->policy || *fd < 0)
        return err_set(e, &ERR_GATE, "the server's box has no network");
    if (host_parse(slice_str(json_text_at(order, "host", "")), &host, e) < 0)
        return -1;
    denial.host = host;
    if (!policy_connect(box->policy, &host, port, &route, &denial) ||
        !meter_admits(box, &route, &denial)) {
        AUTO_JSON json_t *described = denial_describe(&denial);
        err_set(e, &ERR_FORBIDDEN, "%s", json_text_at(described, "message", ""));
        return err_remedy(e, "Give the server an `allow` rule for its URL.");
    }
    bool is_secure = json_is_true(json_object_get(order, "secure"));
    struct conn *conn =
        conn_new(box, &host, port, &route, is_secure ? &PROTOCOL_SECURE : &PROTOCOL_HTTP1);
    struct counted *inner = mem_zalloc(sizeof *inner);
    *inner = (struct counted){{&COUNTED}, socket_flow(fd_take(fd), &conn->task), conn};
    conn->inner = &inner->flow;
    conn->carried = conn->protocol->name;
    return 0;
}

void brokering_follow(const json_t *order, int *fd)
{
    struct err e;
    link_done(json_object_get(order, "ticket"), dial(order, fd, &e) < 0 ? &e : NULL);
}
