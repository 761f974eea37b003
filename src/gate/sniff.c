/* The first bytes stay in the stream's inbox, where the chosen protocol finds them.
 *
 * A short raw message can look like the start of HTTP for ever. So where a relay is allowed, such
 * bytes are passed on after a pause, on trial. If they do turn into something that is checked, that
 * upstream is reset before it gets the deciding bytes, and the protocol starts with a new one. */
#include "gate/sniff.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/dial.h"
#include "gate/meter.h"
#include "gate/pour.h"
#include "gate/socket.h"
#include "gate/stream.h"
#include "wire/client_hello.h"
#include "wire/opening.h"

#include <stdlib.h>
#include <string.h>

enum {
    PLAIN_HTTP_PORT = 80,
    TRIAL_AFTER_MS = 50,
    PROXY_DIAL_AFTER_MS = 250, /* what to ask of a proxy depends on the protocol */
    FAILURE_AFTER_MS = 500,    /* an HTTP client can be told why, if it speaks by then */
    READ_SIZE = 16 * 1024,
};

struct sniff {
    struct opening_scan scan;
    int64_t first_byte_at;
    size_t passed; /* of the inbox, on trial */
    bool server_spoke, server_finished, is_bulk;
};

static bool may_relay(const struct conn *conn)
{
    return !conn->route.restricts_requests && conn->route.kind != ROUTE_SERVICE &&
           conn->port != PLAIN_HTTP_PORT;
}

static enum step refuse(struct conn *conn, struct denial denial)
{
    conn_deny(conn, &denial);
    return STEP_RESET;
}

static enum step check(struct conn *conn, struct sniff *s, const struct protocol *protocol)
{
    if (s->server_spoke)
        return refuse(conn, conn_denial(conn, DENIAL_PROTOCOL,
                                        "the server spoke first, in another protocol"));
    if (s->server_finished)
        return STEP_RESET;
    if (s->passed)
        dial_free(&conn->dial, true);
    conn_hand_over(conn, protocol);
    return STEP_WAIT;
}

static enum step relay(struct conn *conn, struct sniff *s)
{
    stream_consume(conn->stream, s->passed);
    conn_hand_over(conn, &PROTOCOL_RELAY);
    return STEP_WAIT;
}

static enum step choose_for_raw(struct conn *conn, struct sniff *s)
{
    if (may_relay(conn))
        return relay(conn, s);
    if (conn->stream->inbox.len == 0)
        return STEP_CLOSE;
    return refuse(conn, conn_denial(conn, DENIAL_PROTOCOL, "only HTTP and HTTPS may pass here"));
}

static bool names_the_host(const struct conn *conn, struct slice name)
{
    struct host_name named;
    return host_parse(name, &named, &(struct err){0}) == 0 && host_equals(&named, &conn->host);
}

static enum step choose_for_tls(struct conn *conn, struct sniff *s)
{
    if (conn->route.kind == ROUTE_SERVICE)
        return refuse(conn, conn_denial(conn, DENIAL_PROTOCOL, "it speaks only plain HTTP"));
    struct client_hello hello;
    enum client_hello_status status = client_hello_read(buf_slice(&conn->stream->inbox), &hello);
    if (status == CLIENT_HELLO_MORE)
        return conn->stream->got_eof ? STEP_RESET : STEP_WAIT;
    if (status == CLIENT_HELLO_BAD)
        return refuse(conn, conn_denial(conn, DENIAL_AMBIGUOUS,
                                        "its TLS ClientHello is malformed or over %d KiB",
                                        CLIENT_HELLO_MAX / 1024));
    if (hello.name_len && !names_the_host(conn, slice_of(hello.name, hello.name_len)))
        return refuse(conn, conn_denial(conn, DENIAL_MISMATCH, "its TLS server name is %.*s",
                                        (int)hello.name_len, (const char *)hello.name));
    if (route_opens_tls(&conn->route))
        return check(conn, s, &PROTOCOL_TLS);
    conn->carried = "tls";
    return relay(conn, s);
}

/* If it is not, the connection is woken then. */
static bool is_time(struct conn *conn, int64_t at)
{
    int64_t left = at - clock_steady_ms();
    if (left > 0)
        task_wake_in(&conn->task, left);
    return left <= 0;
}

static bool pass_on_trial(struct conn *conn, struct sniff *s, struct flow *outer)
{
    struct buf *inbox = &conn->stream->inbox;
    if (!s->server_spoke && (!inbox->len || !is_time(conn, s->first_byte_at + TRIAL_AFTER_MS)))
        return true;
    while (s->passed < inbox->len) {
        size_t len = min_u64(inbox->len - s->passed, meter_allowance(conn, UPWARD));
        if (len == 0) {
            meter_refuse(conn, UPWARD);
            return false;
        }
        ssize_t n = outer->ops->write(outer, slice_of(inbox->data + s->passed, len));
        if (n < 0) /* a failure shows in what is read, too */
            return true;
        meter_count(conn, UPWARD, (size_t)n);
        s->passed += (size_t)n;
    }
    return true;
}

static ssize_t peek(struct flow *outer, uint8_t *out, size_t size)
{
    const struct stream *link = stream_of(outer);
    if (!link)
        return socket_peek(outer, out, size);
    if (link->inbox.len == 0)
        return outer->ops->read(outer, out, size);
    size = min_u64(size, link->inbox.len);
    memcpy(out, link->inbox.data, size);
    return (ssize_t)size;
}

/* An HTTP/2 server sends its settings unasked. No client waits for that, or for a response. */
static bool is_for_an_http_client(const uint8_t *bytes, size_t len)
{
    static const uint8_t settings[] = {4, 0, 0, 0, 0, 0}; /* type, flags and stream */
    return len >= 9 && (memcmp(bytes, "HTTP/1.", 7) == 0 ||
                        (bytes[0] == 0 && memcmp(bytes + 3, settings, sizeof settings) == 0));
}

static bool pass_greeting(struct conn *conn, struct sniff *s, struct flow *outer)
{
    static uint8_t bytes[READ_SIZE];
    while (!s->server_finished) {
        if (s->server_spoke && socket_is_bare(outer) && pour(conn, outer, &s->is_bulk))
            return true;
        ssize_t n = peek(outer, bytes, sizeof bytes);
        if (n == 0) {
            s->server_finished = true;
            return conn->inner->ops->finish(conn->inner) == 0;
        }
        if (n > 0 && !s->server_spoke && !s->passed && is_for_an_http_client(bytes, (size_t)n))
            return true;
        if (n > 0)
            n = conn->inner->ops->write(conn->inner, slice_of(bytes, (size_t)n));
        if (n < 0)
            return n == FLOW_WAIT;
        outer->ops->read(outer, bytes, (size_t)n);
        s->server_spoke = true;
    }
    return true;
}

/* The server may be the one to speak first, so it is dialled without waiting for the box. */
static enum step bide(struct conn *conn, struct sniff *s)
{
    if (!conn->dial &&
        (dial_is_direct(conn) || is_time(conn, conn->began_at + PROXY_DIAL_AFTER_MS)))
        conn->dial = dial_start(conn, false);
    const struct dial_result *dial = conn->dial ? dial_result(conn->dial) : NULL;
    if (dial && dial->state == DIAL_FAILED && is_time(conn, conn->began_at + FAILURE_AFTER_MS))
        return relay(conn, s);
    if (!dial || dial->state != DIAL_CONNECTED)
        return STEP_WAIT;
    bool is_sound = pass_greeting(conn, s, dial->flow) && pass_on_trial(conn, s, dial->flow);
    return is_sound ? STEP_WAIT : STEP_RESET;
}

static enum step wait_for_more(struct conn *conn, struct sniff *s)
{
    if (conn->stream->got_eof)
        return choose_for_raw(conn, s);
    if (!may_relay(conn))
        return STEP_WAIT;
    if (conn->stream->inbox.len && !s->first_byte_at)
        s->first_byte_at = clock_steady_ms();
    return bide(conn, s);
}

static enum step sniff_step(struct conn *conn)
{
    struct sniff *s = conn->state = conn->state ? conn->state : mem_zalloc(sizeof *s);
    switch (opening_recognise(&s->scan, buf_slice(&conn->stream->inbox))) {
    case OPENING_UNSURE:
        return wait_for_more(conn, s);
    case OPENING_PREFACE:
        return conn->stream->got_eof ? check(conn, s, &PROTOCOL_HTTP1) : STEP_WAIT;
    case OPENING_HTTP1:
        return check(conn, s, &PROTOCOL_HTTP1);
    case OPENING_HTTP2:
        return check(conn, s, &PROTOCOL_HTTP2);
    case OPENING_TLS:
        return choose_for_tls(conn, s);
    case OPENING_SSL2:
        if (route_opens_tls(&conn->route))
            return refuse(conn, conn_denial(conn, DENIAL_PROTOCOL, "it began with SSL 2"));
        break;
    case OPENING_POSTGRES:
        if (conn->route.has_secret && may_relay(conn))
            return check(conn, s, &PROTOCOL_POSTGRES);
        break;
    case OPENING_OTHER:
        break;
    }
    return choose_for_raw(conn, s);
}

const struct protocol PROTOCOL_SNIFF = {"unknown", sniff_step, free};
