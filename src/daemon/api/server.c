#include "daemon/api/server.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/api/admission.h"
#include "daemon/api/aftermath.h"
#include "daemon/api/census.h"
#include "daemon/api/json_body.h"
#include "daemon/api/native/native.h"
#include "daemon/api/ports.h"
#include "daemon/api/transport.h"
#include "daemon/core/core.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { INPUT_BUSY = 256 * 1024 };

static const int64_t REQUEST_PATIENCE = SECONDS(10);
static const int64_t TCP_IDLE = SECONDS(600);
static const int64_t LINGER = SECONDS(2);
static const int64_t HANGUP_CHECK = SECONDS(1);

struct connection {
    struct peer peer;
    struct transport transport;
    struct watch readable, writable;
    enum { READING_HEAD, READING_JSON, HANDLING, CLOSING, LINGERING } state;
    bool is_finished; /* our side of it */
    bool is_stranger; /* another user, on the Unix socket */
    struct seat seat;
    int64_t idle_ends;     /* of a TCP connection between requests */
    int64_t patience_ends; /* 0 if endless */
    struct buf json_text;
    struct exchange exchange;
};

enum step { STEP_AGAIN, STEP_WAIT, STEP_CLOSE };

struct bell server_activity;
static size_t exchanges_in_progress;

bool server_is_busy(void)
{
    return exchanges_in_progress > 0;
}

static void release_exchange(struct connection *c)
{
    if (c->state == READING_JSON || c->state == HANDLING) {
        exchanges_in_progress--;
        bell_ring(&server_activity);
    }
    exchange_release(&c->exchange);
    buf_free(&c->json_text);
    c->patience_ends = 0;
    c->idle_ends = c->peer.port ? clock_steady_ms() + TCP_IDLE : 0;
}

static enum step end_exchange(struct connection *c)
{
    bool keep_alive = c->exchange.keep_alive;
    release_exchange(c);
    c->state = keep_alive ? READING_HEAD : CLOSING;
    return STEP_AGAIN;
}

/* Once a response has begun, all that can show a failure is that it never ends properly. */
static enum step fail_exchange(struct connection *c, const struct err *e)
{
    if (e->kind == &ERR_FULL)
        exchange_add_header(&c->exchange, "Retry-After", "5");
    if (c->exchange.responding)
        c->exchange.keep_alive = false;
    else
        (c->exchange.front ? c->exchange.front->refuse : api_refuse)(&c->exchange, e);
    return end_exchange(c);
}

static enum step wait_for_request(struct connection *c)
{
    bool is_idle = c->state == READING_HEAD && c->peer.in.len == 0;
    if (c->peer.input_ended || (is_idle && c->idle_ends && clock_steady_ms() >= c->idle_ends)) {
        release_exchange(c);
        c->state = CLOSING;
        return STEP_AGAIN;
    }
    if (!c->patience_ends && (c->peer.in.len || c->state == READING_JSON))
        c->patience_ends = clock_steady_ms() + REQUEST_PATIENCE;
    if (!c->patience_ends || clock_steady_ms() < c->patience_ends)
        return STEP_WAIT;
    struct err e;
    err_set(&e, &ERR_SLOW_REQUEST, "the request did not arrive within 10 seconds");
    return fail_exchange(c, &e);
}

static int admit(struct connection *c, struct err *e)
{
    struct exchange *x = &c->exchange;
    const struct http_head *head = x->head;
    x->body = head->body;
    x->can_chunk = head->minor_version == 1;
    if (c->is_stranger)
        return err_set(e, &ERR_FORBIDDEN, "this daemon serves another user");
    if (census_check(&c->seat, e) < 0)
        return -1;
    /* The answer to HEAD has a body too, so nothing may follow it. */
    x->keep_alive = head->keep_alive && x->can_chunk && !slice_equals(head->method, "HEAD");
    int status = admission_decide(x, e);
    if (x->caller.principal && census_recognise(&c->seat, x->caller.key, e) < 0) {
        x->keep_alive = false;
        return -1;
    }
    if (status < 0 || json_body_begin(x, &c->json_text, e) < 0)
        return -1;
    if (head->expects_continue && !x->body.done)
        buf_printf(&c->peer.out, "HTTP/1.1 100 Continue\r\n\r\n");
    return 0;
}

static enum step read_head(struct connection *c)
{
    struct err e;
    struct http_head head;
    struct slice rest = buf_slice(&c->peer.in);
    /* A client that sends requests and reads no answers is not served further. */
    if (!exchange_has_room(&c->exchange))
        return STEP_WAIT;
    int status = rest.len ? http_take_request(&rest, &head, &e) : 0;
    if (status == 0)
        return wait_for_request(c);
    if (status > 0) {
        exchange_keep_head(&c->exchange, &head,
                           slice_of(c->peer.in.data, c->peer.in.len - rest.len));
        status = admit(c, &e);
    }
    buf_consume(&c->peer.in, c->peer.in.len - rest.len);
    if (status < 0)
        return fail_exchange(c, &e);
    exchanges_in_progress++;
    c->state = c->exchange.route->body == BODY_STREAM ? HANDLING : READING_JSON;
    if (c->state == HANDLING)
        c->patience_ends = 0;
    return STEP_AGAIN;
}

static enum step read_json(struct connection *c)
{
    struct err e;
    int status = json_body_read(&c->exchange, &c->json_text, &e);
    if (status <= 0)
        return status < 0 ? fail_exchange(c, &e) : wait_for_request(c);
    c->patience_ends = 0;
    c->state = HANDLING;
    return STEP_AGAIN;
}

static bool is_taken_over(const struct connection *c)
{
    return c->exchange.body.framing == HTTP_BODY_UNTIL_CLOSE;
}

static void finish(struct connection *c)
{
    if (!c->is_finished)
        transport_finish(&c->transport);
    c->is_finished = true;
}

static enum step handle(struct connection *c)
{
    struct err e;
    struct exchange *x = &c->exchange;
    if (x->alarm_at && clock_steady_ms() >= x->alarm_at)
        x->alarm_at = 0;
    if (!aftermath_await(x))
        return STEP_WAIT;
    int status = exchange_check_caller(x, &e) < 0 ? -1 : x->route->handle(x, &e);
    if (status == HANDLER_WAIT && !is_taken_over(c) && !x->body.done && exchange_input_is_over(x))
        status = err_set(&e, &ERR_BAD_HTTP, "the request's body was cut short");
    return status < 0 ? fail_exchange(c, &e) : status == HANDLER_DONE ? end_exchange(c) : STEP_WAIT;
}

/* Closing with input unread would reset the connection, and could cost the client our answer. */
static enum step close_gently(struct connection *c)
{
    buf_consume(&c->peer.in, c->peer.in.len);
    if (c->peer.out.len)
        return STEP_WAIT;
    if (c->state == CLOSING) {
        finish(c);
        c->state = LINGERING;
        c->patience_ends = clock_steady_ms() + LINGER;
    }
    return c->peer.input_ended || clock_steady_ms() >= c->patience_ends ? STEP_CLOSE : STEP_WAIT;
}

static enum step advance(struct connection *c)
{
    switch (c->state) {
    case READING_HEAD:
        return read_head(c);
    case READING_JSON:
        return read_json(c);
    case HANDLING:
        return handle(c);
    case CLOSING:
    case LINGERING:
        break;
    }
    return close_gently(c);
}

static void receive(struct connection *c)
{
    if (!c->readable.ready && !c->transport.awaits_room)
        return;
    c->readable.ready = false;
    if (!transport_receive(&c->transport, &c->peer.in, c->state == HANDLING ? KIB(240) : KIB(16)))
        c->peer.input_ended = true;
}

/* Returns STEP_AGAIN if that has made room for a step that was waiting for some. */
static enum step transmit(struct connection *c)
{
    struct buf *out = &c->peer.out;
    if (out->len == 0 && c->peer.output_ends)
        finish(c);
    if (out->len == 0)
        return STEP_WAIT;
    bool had_room = exchange_has_room(&c->exchange);
    struct err unused; /* a reply that depends on it has already been checked */
    core_commit(&unused);
    if (out->overflowed || transport_send(&c->transport, out) < 0)
        return STEP_CLOSE;
    return (!had_room && exchange_has_room(&c->exchange)) ||
                   ((c->state == CLOSING || c->peer.output_ends) && !out->len)
               ? STEP_AGAIN
               : STEP_WAIT;
}

/* On the Unix socket, a client may shut its sending side and still want the answer. Over TCP that
 * looks the same as leaving, and is taken as such. */
static bool has_hung_up(const struct connection *c)
{
    bool counts_as_leaving = c->peer.port && c->state == HANDLING && !is_taken_over(c);
    struct pollfd probe = {.fd = c->transport.fd, .events = counts_as_leaving ? POLLRDHUP : 0};
    if (poll(&probe, 1, 0) <= 0)
        return counts_as_leaving && c->peer.input_ended;
    /* What was sent before a half-close of both sides is still to be passed on. */
    return !(c->is_finished && is_taken_over(c)) || probe.revents & POLLERR;
}

static void connection_free(struct connection *c)
{
    release_exchange(c);
    census_remove(&c->seat);
    watch_drop(&c->readable);
    watch_drop(&c->writable);
    peer_release(&c->peer);
    transport_close(&c->transport);
    free(c);
}

static void set_alarm(struct connection *c, bool reading)
{
    bool is_idle = c->state == READING_HEAD && !c->peer.in.len && !c->peer.out.len;
    int64_t now = clock_steady_ms(), soonest = reading ? INT64_MAX : now + HANGUP_CHECK;
    const int64_t times[] = {c->patience_ends, c->exchange.alarm_at, is_idle ? c->idle_ends : 0};
    for (size_t i = 0; i < ARRAY_LEN(times); i++)
        soonest = times[i] && times[i] < soonest ? times[i] : soonest;
    task_wake_in(&c->peer.task, soonest == INT64_MAX ? -1 : soonest > now ? soonest - now : 0);
}

static void connection_step(void *context)
{
    struct connection *c = context;
    receive(c);
    enum step next = c->seat.kind == SEAT_EVICTED ? STEP_CLOSE : STEP_AGAIN;
    while (next == STEP_AGAIN)
        next = advance(c);
    if (next == STEP_WAIT)
        next = transmit(c);
    bool reading = !c->peer.input_ended && c->peer.in.len < INPUT_BUSY;
    if (next == STEP_CLOSE || (!reading && has_hung_up(c))) {
        connection_free(c);
        return;
    }
    watch_enable(&c->readable, reading);
    /* A writable socket wakes us at the loop's next turn, after the others have had theirs. */
    watch_enable(&c->writable,
                 c->peer.out.len > 0 || next == STEP_AGAIN || c->transport.awaits_room);
    set_alarm(c, reading);
    if (c->state == READING_HEAD && c->peer.in.len == 0 && c->peer.out.len == 0) {
        buf_free(&c->peer.in);
        buf_free(&c->peer.out);
    }
}

static struct connection *connection_open(int fd, const struct port *port)
{
    struct connection *c = mem_zalloc(sizeof *c);
    c->transport = transport_open(fd, port ? port->tls : NULL);
    c->peer = (struct peer){
        .in.max = 2 * (size_t)INPUT_BUSY, .out.max = MIB(128), .port = port, .fd = fd};
    exchange_init(&c->exchange, &c->peer);
    task_init(&c->peer.task, connection_step, c);
    watch_init(&c->readable, fd, EV_READ, &c->peer.task);
    watch_init(&c->writable, fd, EV_WRITE, &c->peer.task);
    c->readable.ready = true;
    task_wake(&c->peer.task);
    return c;
}

void server_serve_local(int fd, bool is_owner)
{
    connection_open(fd, NULL)->is_stranger = !is_owner;
}

void server_serve_tcp(int fd, const struct port *port)
{
    struct connection *c = connection_open(fd, port);
    c->idle_ends = clock_steady_ms() + REQUEST_PATIENCE;
    census_add_unknown(&c->seat, &c->peer);
}

void server_serve_box(struct box *box, int fd)
{
    struct connection *c = connection_open(fd, NULL);
    c->peer.box = box_reference(box);
    census_add_from_box(&c->seat, &c->peer);
}
