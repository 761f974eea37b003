#include "gate/dial.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/boxes.h"
#include "gate/link.h"
#include "gate/race.h"
#include "gate/report.h"
#include "gate/socket.h"
#include "gate/stream.h"
#include "wire/msg.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    DIAL_PATIENCE_MS = 30000,
    RESOLVE_PATIENCE_MS = 10000,
    /* Behind a proxy, the name servers often know nothing of the world, or never answer. */
    RESOLVE_FOR_PROXY_PATIENCE_MS = 2000,
};

struct dial {
    struct dial_result result;
    struct conn *conn;
    struct task task;
    void (*stage)(struct dial *dial);
    int64_t give_up_at;
    bool plain_http, uses_proxy;
    struct resolver *resolver;
    struct race *race;
    struct buf request, answer; /* of a tunnel */
};

static void stop(struct dial *d)
{
    resolver_free(&d->resolver);
    race_free(&d->race);
    buf_free(&d->request);
    buf_free(&d->answer);
    task_wake_in(&d->task, -1);
    d->stage = NULL;
}

__attribute__((format(printf, 2, 3))) static void fail(struct dial *d, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(d->result.failure.cause, sizeof d->result.failure.cause, format, args);
    va_end(args);
    d->result.state = DIAL_FAILED;
    flow_close(&d->result.flow, true);
    stop(d);
    task_wake(&d->conn->task);
}

static void succeed(struct dial *d)
{
    struct conn *conn = d->conn;
    struct stream *link = stream_of(d->result.flow);
    if (link)
        link->owner = &conn->task;
    else
        socket_set_owner(d->result.flow, &conn->task);
    d->result.state = DIAL_CONNECTED;
    stop(d);
    task_wake(&conn->task);
    conn->has_connected = true;
    AUTO_FREE char *address = link ? mem_format("box:%s", conn->route.box)
                                   : mem_strdup(address_format(&d->result.address).text);
    box_report(conn->box, "network.connected",
               json_pack("{s:s,s:i,s:s,s:s?}", "host", conn->host.text, "port", conn->port,
                         "address", address, "rule", conn->route.rule));
}

/* The answer is read byte by byte, since what follows it is the destination's. */
static void await_tunnel(struct dial *d)
{
    ssize_t n = flow_flush(d->result.flow, &d->request);
    int status = 0;
    for (bool more = n == 0; more; more = n > 0 && status == 0) {
        n = flow_read_into(d->result.flow, &d->answer, 1);
        status = proxy_answer_status(buf_slice(&d->answer));
    }
    if (status / 100 == 2)
        succeed(d);
    else if (status == 407)
        fail(d, "the proxy wants a user and password that it accepts (status 407)");
    else if (status > 0)
        fail(d, "the proxy refused the tunnel with status %d", status);
    else if (n != FLOW_WAIT || d->answer.len == d->answer.max)
        fail(d, "the proxy did not answer in HTTP");
}

static void await_socket(struct dial *d)
{
    int fd, status = race_result(d->race, &fd, &d->result.address);
    if (status < 0)
        fail(d, "cannot connect%s: %m", d->uses_proxy ? " to the proxy" : "");
    if (status <= 0)
        return;
    race_free(&d->race);
    d->result.flow = socket_flow(fd, &d->task);
    d->result.ends_at_proxy = d->uses_proxy && d->plain_http;
    if (!d->uses_proxy || d->plain_http) {
        succeed(d);
        return;
    }
    proxy_ask_for_tunnel(&d->request, &d->result.proxy, &d->conn->host, d->conn->route.port);
    d->stage = await_tunnel;
}

static void connect_to(struct dial *d, const struct address_list *addresses, uint16_t port)
{
    resolver_free(&d->resolver);
    d->race = race_start(addresses, port, &d->task);
    d->stage = await_socket;
}

static void await_proxy_addresses(struct dial *d)
{
    struct address_list found, usable = {0};
    const char *why = NULL;
    int status = resolver_result(d->resolver, &found, &why);
    for (size_t i = 0; status > 0 && i < found.count; i++)
        if (address_classify(&found.items[i]) != ADDRESS_FORBIDDEN)
            usable.items[usable.count++] = found.items[i];
    if (usable.count)
        connect_to(d, &usable, d->result.proxy.port);
    else if (status != 0)
        fail(d, "cannot resolve the proxy: %s", status < 0 ? why : "its address is forbidden");
}

static void go_to_proxy(struct dial *d)
{
    resolver_free(&d->resolver);
    d->resolver = resolver_start(&d->result.proxy.host, RESOLVE_PATIENCE_MS, &d->task);
    d->stage = await_proxy_addresses;
}

static void vet(struct dial *d, const struct address_list *found)
{
    const struct conn *conn = d->conn;
    struct address_list vetted = {0};
    bool is_loopback = false;
    for (const struct address *a = found->items; a < found->items + found->count; a++) {
        struct address_facts facts = {
            .is_this_machine = !conn->route.pinned && socket_is_local(a),
            .is_own_listener = link_daemon_has_port(conn->route.port) &&
                               (address_classify(a) == ADDRESS_LOOPBACK || socket_is_local(a))};
        struct denial denial;
        if (policy_vet(&conn->route, &conn->host, conn->port, a, facts, &denial)) {
            vetted.items[vetted.count++] = *a;
            is_loopback |= address_classify(a) == ADDRESS_LOOPBACK;
        } else {
            d->result.failure.denial = denial;
        }
    }
    d->uses_proxy &= !is_loopback;
    /* A proxy may pick any of them. */
    if (vetted.count == 0 || (d->uses_proxy && vetted.count < found->count)) {
        d->result.failure.denied = true;
        fail(d, "its address is not allowed");
    } else if (d->uses_proxy) {
        go_to_proxy(d);
    } else {
        connect_to(d, &vetted, conn->route.port);
    }
}

static void await_addresses(struct dial *d)
{
    struct address_list found;
    const char *why = NULL;
    int status = resolver_result(d->resolver, &found, &why);
    if (status > 0)
        vet(d, &found);
    else if (status < 0 && d->uses_proxy)
        go_to_proxy(d);
    else if (status < 0)
        fail(d, "cannot resolve the name: %s", why);
}

static void await_box(struct dial *d)
{
    const struct stream *link = stream_of(d->result.flow);
    if (link->is_agreed)
        succeed(d);
    else if (!link->channel)
        fail(d, "the linked box refused the connection");
}

static void link_to_box(struct dial *d)
{
    struct box *peer = boxes_find_peer(d->conn->box, d->conn->route.box);
    if (!peer) {
        fail(d, "the linked box is not running");
        return;
    }
    AUTO_BUF struct buf fields = {.max = KIB(1)};
    msg_put_u64(&fields, DF_PORT, d->conn->route.port);
    d->result.flow = &stream_open(peer->channel, DOOR_INBOUND, buf_slice(&fields), &d->task)->flow;
    d->stage = await_box;
}

/* The daemon records what is done there, so this is no network event. */
static void link_to_daemon(struct dial *d)
{
    int fd = link_dial_service(d->conn->box->id);
    if (fd < 0) {
        fail(d, "cannot reach the daemon: %m");
        return;
    }
    d->result.flow = socket_flow(fd, &d->conn->task);
    d->result.state = DIAL_CONNECTED;
    stop(d);
    task_wake(&d->conn->task);
}

static int choose_proxy(const struct conn *conn, bool plain_http, struct proxy *out,
                        const char **why)
{
    if (conn->route.pinned || conn->route.kind == ROUTE_BOX || conn->route.kind == ROUTE_SERVICE)
        return 0;
    return proxy_choose(conn->box->upstream, plain_http, &conn->host, conn->route.port, out, why);
}

static void begin(struct dial *d)
{
    const struct conn *conn = d->conn;
    const char *why = NULL;
    int chosen = choose_proxy(conn, d->plain_http, &d->result.proxy, &why);
    d->uses_proxy = chosen > 0;
    if (chosen < 0) {
        fail(d, "%s is unusable: %s", d->plain_http ? "http_proxy" : "https_proxy", why);
        return;
    }
    switch (conn->route.kind) {
    case ROUTE_SERVICE:
        link_to_daemon(d);
        break;
    case ROUTE_BOX:
        link_to_box(d);
        break;
    case ROUTE_ADDRESS:
        vet(d, &(struct address_list){1, {conn->route.address}});
        break;
    case ROUTE_RESOLVE:
        d->resolver = resolver_start(
            &conn->host, chosen ? RESOLVE_FOR_PROXY_PATIENCE_MS : RESOLVE_PATIENCE_MS, &d->task);
        d->stage = await_addresses;
        break;
    }
}

static void dial_step(void *context)
{
    struct dial *d = context;
    for (void (*done)(struct dial *) = NULL; d->stage && d->stage != done;) {
        done = d->stage;
        d->stage(d);
    }
    int64_t left = d->give_up_at - clock_steady_ms();
    if (d->stage && left <= 0)
        fail(d, "no answer%s within %d s", d->uses_proxy ? " from the proxy" : "",
             DIAL_PATIENCE_MS / 1000);
    else if (d->stage)
        task_wake_in(&d->task, left);
}

struct dial *dial_start(struct conn *conn, bool plain_http)
{
    struct dial *d = mem_zalloc(sizeof *d);
    d->conn = conn;
    d->plain_http = plain_http;
    d->stage = begin;
    d->give_up_at = clock_steady_ms() + DIAL_PATIENCE_MS;
    d->request.max = d->answer.max = PROXY_MAX_ANSWER;
    task_init(&d->task, dial_step, d);
    task_wake(&d->task);
    return d;
}

struct dial_result *dial_result(struct dial *dial)
{
    return &dial->result;
}

bool dial_is_direct(const struct conn *conn)
{
    struct proxy proxy;
    const char *why;
    return !choose_proxy(conn, true, &proxy, &why) && !choose_proxy(conn, false, &proxy, &why);
}

bool dial_suits(const struct dial *dial, bool plain_http)
{
    return dial->plain_http == plain_http || dial_is_direct(dial->conn);
}

void dial_free(struct dial **dial, bool reset)
{
    struct dial *d = *dial;
    if (!d)
        return;
    stop(d);
    flow_close(&d->result.flow, reset);
    task_drop(&d->task);
    mem_drop(dial);
}
