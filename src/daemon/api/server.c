#include "daemon/api/server.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "daemon/api/router.h"
#include "daemon/core/core.h"
#include "daemon/core/images/images.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_JSON_MIB = 1, MAX_LARGE_JSON_MIB = 4, INPUT_BUSY = 256 * 1024 };
enum { MAX_CONNECTIONS_OF_A_BOX = 32 };

static const int64_t REQUEST_PATIENCE = SECONDS(10);
static const int64_t LINGER = SECONDS(2);
static const int64_t HANGUP_CHECK = SECONDS(1);

struct connection {
    struct peer peer;
    int fd;
    struct watch readable, writable;
    enum { READING_HEAD, READING_JSON, HANDLING, CLOSING, LINGERING } state;
    bool input_ended;
    enum { ADMITTED, STRANGER, ONE_TOO_MANY } standing;
    LIST_ENTRY(connection) link; /* if a box's is admitted */
    int64_t patience_ends;       /* 0 if endless */
    struct buf json_text;
    struct exchange exchange;
};

enum step { STEP_AGAIN, STEP_WAIT, STEP_CLOSE };

struct bell server_activity;
static struct server_settings server;
static size_t exchanges_in_progress;
static LIST_HEAD(, connection) from_boxes;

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
    if (c->exchange.responding)
        c->exchange.keep_alive = false;
    else
        exchange_reply(&c->exchange, e->kind->http_status, json_from_err(e));
    return end_exchange(c);
}

static enum step wait_for_request(struct connection *c)
{
    if (c->input_ended) {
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

static int refuse_large_body(const struct connection *c, struct err *e)
{
    return err_set(e, &ERR_TOO_LARGE, "a JSON body can be at most %zu MiB here",
                   c->json_text.max >> 20);
}

static int admit(struct connection *c, const struct http_head *head, struct err *e)
{
    struct exchange *x = &c->exchange;
    x->body = head->body;
    x->keep_alive = head->keep_alive && head->minor_version == 1;
    x->can_chunk = head->minor_version == 1;
    /* The answer to HEAD has a body too, so nothing may follow it. */
    x->keep_alive = x->keep_alive && c->standing == ADMITTED && !slice_equals(head->method, "HEAD");
    if (c->standing == STRANGER)
        return err_set(e, &ERR_FORBIDDEN, "this daemon serves another user");
    if (c->standing == ONE_TOO_MANY) {
        err_set(e, &ERR_LIMIT, "a box can have %d connections to the drive at once",
                MAX_CONNECTIONS_OF_A_BOX);
        return err_remedy(e, "Close some, or send fewer requests side by side.");
    }
    if (router_resolve(c->peer.box ? server.routes_for_boxes : server.routes, head, x, e) < 0)
        return -1;
    c->json_text.max = MIB(x->route->large_body ? MAX_LARGE_JSON_MIB : MAX_JSON_MIB);
    if (x->route->body != BODY_STREAM && x->body.framing == HTTP_BODY_LENGTH &&
        x->body.remaining > c->json_text.max)
        return refuse_large_body(c, e);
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
    if (status > 0)
        status = admit(c, &head, &e);
    buf_consume(&c->peer.in, c->peer.in.len - rest.len);
    if (status < 0)
        return fail_exchange(c, &e);
    exchanges_in_progress++;
    c->state = c->exchange.route->body == BODY_STREAM ? HANDLING : READING_JSON;
    if (c->state == HANDLING)
        c->patience_ends = 0;
    return STEP_AGAIN;
}

/* The parser quotes the text at fault, which may be a secret. A repeated key is only a name. */
static void drop_quotation(struct err *e)
{
    char *quotation = strstr(e->cause, " near '");
    if (quotation && !strstr(e->cause, ": duplicate object key"))
        *quotation = '\0';
}

static int parse_json(struct connection *c, struct err *e)
{
    struct exchange *x = &c->exchange;
    if (c->json_text.len == 0)
        return 0;
    x->json = json_parse(buf_slice(&c->json_text), e);
    if (!x->json)
        drop_quotation(e);
    if (x->json && x->route->body == BODY_NONE &&
        !(json_is_object(x->json) && !json_object_size(x->json)))
        return err_set(e, &ERR_INVALID, "this route takes no body");
    return x->json ? 0 : -1;
}

static enum step read_json(struct connection *c)
{
    struct err e;
    struct slice content;
    int status;
    while ((status = exchange_read_body(&c->exchange, &content, &e)) > 0) {
        if (!buf_append(&c->json_text, content.ptr, content.len)) {
            c->exchange.keep_alive = false;
            status = refuse_large_body(c, &e);
            break;
        }
    }
    if (status == 0 && !c->exchange.body.done)
        return wait_for_request(c);
    if (status < 0 || parse_json(c, &e) < 0)
        return fail_exchange(c, &e);
    c->patience_ends = 0;
    c->state = HANDLING;
    return STEP_AGAIN;
}

static enum step handle(struct connection *c)
{
    struct err e;
    struct exchange *x = &c->exchange;
    int status = x->route->handle(x, &e);
    if (status == HANDLER_WAIT && c->input_ended && !x->body.done && c->peer.in.len == 0)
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
        shutdown(c->fd, SHUT_WR);
        c->state = LINGERING;
        c->patience_ends = clock_steady_ms() + LINGER;
    }
    return c->input_ended || clock_steady_ms() >= c->patience_ends ? STEP_CLOSE : STEP_WAIT;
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
    if (!c->readable.ready)
        return;
    c->readable.ready = false;
    ssize_t n = fd_read_into(c->fd, &c->peer.in, c->state == HANDLING ? KIB(256) : KIB(16));
    if (n == 0 || (n < 0 && errno != EAGAIN && errno != ENOBUFS))
        c->input_ended = true;
}

/* Returns STEP_AGAIN if that has made room for a step that was waiting for some. */
static enum step transmit(struct connection *c)
{
    struct buf *out = &c->peer.out;
    if (out->len == 0)
        return STEP_WAIT;
    bool had_room = exchange_has_room(&c->exchange);
    struct err unused; /* a reply that depends on it has already been checked */
    core_commit(&unused);
    if (out->overflowed || fd_flush(c->fd, out) < 0)
        return STEP_CLOSE;
    return (!had_room && exchange_has_room(&c->exchange)) || (c->state == CLOSING && !out->len)
               ? STEP_AGAIN
               : STEP_WAIT;
}

/* A client may shut its sending side and still want the answer; only a full close is a hang-up. */
static bool has_hung_up(const struct connection *c)
{
    struct pollfd probe = {.fd = c->fd};
    return poll(&probe, 1, 0) > 0;
}

static void connection_free(struct connection *c)
{
    release_exchange(c);
    if (c->peer.holds_boxes)
        boxes_let_go(&c->peer);
    images_let_go(&c->peer);
    if (c->peer.box && c->standing == ADMITTED)
        LIST_REMOVE(c, link);
    box_drop(&c->peer.box);
    watch_drop(&c->readable);
    watch_drop(&c->writable);
    task_drop(&c->peer.task);
    close(c->fd);
    buf_free(&c->peer.in);
    buf_free(&c->peer.out);
    free(c);
}

static void connection_step(void *context)
{
    struct connection *c = context;
    receive(c);
    enum step next = STEP_AGAIN;
    while (next == STEP_AGAIN)
        next = advance(c);
    if (next == STEP_WAIT)
        next = transmit(c);
    bool reading = !c->input_ended && c->peer.in.len < INPUT_BUSY;
    if (next == STEP_CLOSE || (!reading && has_hung_up(c))) {
        connection_free(c);
        return;
    }
    watch_enable(&c->readable, reading);
    /* A writable socket wakes us at the loop's next turn, after the others have had theirs. */
    watch_enable(&c->writable, c->peer.out.len > 0 || next == STEP_AGAIN);
    int64_t left = c->patience_ends - clock_steady_ms();
    task_wake_in(&c->peer.task, c->patience_ends ? (left > 0 ? left : 1)
                                : reading        ? -1
                                                 : HANGUP_CHECK);
    if (c->state == READING_HEAD && c->peer.in.len == 0 && c->peer.out.len == 0) {
        buf_free(&c->peer.in);
        buf_free(&c->peer.out);
    }
}

static struct connection *connection_open(int fd)
{
    struct connection *c = mem_zalloc(sizeof *c);
    c->fd = fd;
    c->standing = STRANGER;
    c->peer = (struct peer){.in = {.max = 2 * (size_t)INPUT_BUSY},
                            .out = {.max = MIB(128)},
                            .principal = server.principal};
    exchange_init(&c->exchange, &c->peer);
    task_init(&c->peer.task, connection_step, c);
    watch_init(&c->readable, fd, EV_READ, &c->peer.task);
    watch_init(&c->writable, fd, EV_WRITE, &c->peer.task);
    c->readable.ready = true;
    task_wake(&c->peer.task);
    return c;
}

static void serve_client(int fd)
{
    struct ucred client;
    struct connection *c = connection_open(fd);
    if (socket_peer(fd, &client) == 0 && client.uid == server.owner)
        c->standing = ADMITTED;
}

static void serve_box(struct box *box, int fd)
{
    size_t count = 0;
    struct connection *c;
    LIST_FOREACH (c, &from_boxes, link)
        count += c->peer.box == box;
    c = connection_open(fd);
    c->peer.box = box_reference(box);
    c->peer.principal = box->principal;
    c->standing = count < MAX_CONNECTIONS_OF_A_BOX ? ADMITTED : ONE_TOO_MANY;
    if (c->standing == ADMITTED)
        LIST_INSERT_HEAD(&from_boxes, c, link);
}

static struct task acceptor;
static struct watch arrivals;

static void accept_step(void *unused)
{
    (void)unused;
    int fd = accept4(server.listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    /* Out of descriptors, clients wait in the backlog until some are free. */
    bool exhausted = fd < 0 && (errno == EMFILE || errno == ENFILE);
    watch_enable(&arrivals, !exhausted);
    if (exhausted)
        task_wake_in(&acceptor, 100);
    if (fd >= 0)
        serve_client(fd);
}

void server_start(const struct server_settings *settings)
{
    server = *settings;
    gate_serve_with(serve_box);
    fd_set_nonblocking(server.listen_fd);
    task_init(&acceptor, accept_step, NULL);
    watch_init(&arrivals, server.listen_fd, EV_READ, &acceptor);
    watch_enable(&arrivals, true);
}
