#include "guest/relay.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "guest/backlog.h"
#include "wire/door.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* More than the gate admits, so that the program hears a denial. Look-ups have the rest. */
    MAX_OUTWARD = DOOR_MAX_STREAMS / 4 * 3,
    CREDIT_BATCH = FRAME_WINDOW / 4,
    READS_PER_TURN = 4,
    LINGER_MS = 1000,
    MAX_DISCARDED = 16 * 1024 * 1024,
};

/* Hears of a reset alone. By edge, since a socket that is shut both ways is always ready. */
static const uint32_t ONLY_ERRORS = EPOLLERR | EPOLLET;

struct relay {
    struct door_stream stream;
    struct watch socket;
    /* Once the gate has closed, input is read and dropped for a while: closing the socket on unread
     * input would be a reset, and could cost the program the end of its answer. */
    enum { RELAY_ASKING, RELAY_OPEN, RELAY_LINGERING } state;
    struct backlog held;
    size_t credit;   /* what we may still send */
    size_t received; /* the gate's credit that we have not given back */
    size_t discarded;
    bool program_ended, gate_ended, end_delivered;
    bool is_starved, is_closed;
    int64_t made_at, read_at;
    struct timer linger;
    TAILQ_ENTRY(relay) in_all, in_starved;
};

TAILQ_HEAD(relay_list, relay);
static struct relay_list all = TAILQ_HEAD_INITIALIZER(all);
static struct relay_list starved = TAILQ_HEAD_INITIALIZER(starved);
static size_t outward_count;
static int64_t last_eof_at;

static void relay_free(void *relay)
{
    struct relay *r = relay;
    door_stream_leave(&r->stream);
    watch_close(&r->socket);
    timer_stop(&r->linger);
    backlog_drop(&r->held);
    if (r->is_starved)
        TAILQ_REMOVE(&starved, r, in_starved);
    TAILQ_REMOVE(&all, r, in_all);
    outward_count -= r->stream.asker.type != 0;
    free(r);
}

void relay_reset_socket(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(fd);
}

static void reset(void *relay)
{
    struct relay *r = relay;
    door_stream_reset(&r->stream);
    watch_want(&r->socket, 0);
    relay_reset_socket(fd_take(&r->socket.fd));
    relay_free(r);
}

static bool has_credit(const struct relay *r)
{
    return r->credit > frame_cost(0);
}

/* Whether the channel takes DATA. If not, the relay waits in line. */
static bool claim_room(struct relay *r)
{
    if (!link_has_room(door_link()) && TAILQ_EMPTY(&starved))
        link_flush(door_link());
    if (link_has_room(door_link()))
        return true;
    r->is_starved = true;
    TAILQ_INSERT_TAIL(&starved, r, in_starved);
    return false;
}

static bool wants_input(const struct relay *r)
{
    return !r->program_ended && (r->state == RELAY_LINGERING || (has_credit(r) && !r->is_starved));
}

/* This and the like return false when the connection has failed. */
static bool read_from_program(struct relay *r)
{
    for (int i = 0; i < READS_PER_TURN && wants_input(r); i++) {
        bool lingers = r->state == RELAY_LINGERING;
        if (!lingers && !claim_room(r))
            break;
        size_t most = lingers ? FRAME_MAX_DATA : min_u64(r->credit - frame_cost(0), FRAME_MAX_DATA);
        uint8_t *payload = frame_reserve(&door_link()->unsent, most);
        ssize_t n = payload ? read(r->socket.fd, payload, most) : -1;
        if (n < 0)
            return payload && errno == EAGAIN;
        r->program_ended = n == 0;
        if (lingers) {
            r->discarded += (size_t)n;
            if ((size_t)n == most) /* an upload at full speed may run to its end */
                timer_stop(&r->linger);
            return r->discarded < MAX_DISCARDED;
        }
        frame_commit(&door_link()->unsent, n ? FRAME_DATA : FRAME_EOF, 0, r->stream.id, (size_t)n);
        r->credit -= n ? frame_cost((size_t)n) : 0;
        r->read_at = clock_steady_ms();
        if (r->program_ended) {
            door_link()->awaited = door_link()->unsent.len;
            last_eof_at = r->read_at;
        }
        if ((size_t)n < most)
            break;
    }
    return true;
}

static bool write_or_hold(struct relay *r, struct slice data)
{
    r->received += frame_cost(data.len);
    if (!r->held.bytes.len) {
        struct slice written;
        /* A full frame is a little more than a segment, and the rest would travel alone. */
        int flags = link_data_follows(door_link(), r->stream.id) ? MSG_MORE : 0;
        ssize_t n = send(r->socket.fd, data.ptr, data.len, flags);
        if (n < 0 && errno != EAGAIN)
            return false;
        if (n > 0 && slice_take(&data, (size_t)n, &written) && !data.len)
            return true;
    }
    return backlog_append(&r->held, data);
}

/* Acts on what has changed, and chooses what to wait for. */
static void settle(struct relay *r)
{
    if (r->program_ended && r->gate_ended)
        door_stream_leave(&r->stream);
    if (r->program_ended && r->gate_ended && !r->held.bytes.len) {
        relay_free(r);
        return;
    }
    size_t passed_on = r->received - r->held.bytes.len;
    if (!r->gate_ended && passed_on >= CREDIT_BATCH) {
        frame_put_credit(&door_link()->unsent, r->stream.id, passed_on);
        r->received -= passed_on;
    }
    if (r->gate_ended && !r->held.bytes.len && !r->end_delivered) {
        shutdown(r->socket.fd, SHUT_WR);
        r->end_delivered = true;
    }
    if (r->state == RELAY_LINGERING && r->end_delivered && !r->linger.armed)
        timer_start(&r->linger, LINGER_MS);
    uint32_t events = (wants_input(r) ? EPOLLIN : 0) | (r->held.bytes.len ? EPOLLOUT : 0);
    watch_want(&r->socket, events ? events : ONLY_ERRORS);
}

static void carry_on(struct relay *r, bool is_well)
{
    if (is_well)
        settle(r);
    else
        reset(r);
}

static void on_socket(void *relay)
{
    struct relay *r = relay;
    int error = 0;
    if (r->socket.events == ONLY_ERRORS)
        getsockopt(r->socket.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    carry_on(r, !error && read_from_program(r) && backlog_flush(&r->held, r->socket.fd));
}

static bool take_frame(struct relay *r, const struct frame *frame)
{
    struct slice payload = frame->payload;
    uint64_t amount;
    if (r->state == RELAY_ASKING && frame->type == FRAME_REPLY) {
        r->state = RELAY_OPEN;
        return read_from_program(r);
    }
    if (r->state == RELAY_ASKING)
        return false;
    if (frame->type == FRAME_DATA)
        return !r->gate_ended && write_or_hold(r, payload);
    if (frame->type == FRAME_CREDIT && slice_take_uint(&payload, 4, &amount))
        r->credit += amount;
    if (frame->type == FRAME_EOF || frame->type == FRAME_CLOSE)
        r->gate_ended = true;
    if (frame->type == FRAME_CLOSE)
        r->state = RELAY_LINGERING;
    return frame->type != FRAME_CLOSE || !msg_get_u64(payload, DF_RESET, 0);
}

static void on_frame(void *relay, const struct frame *frame)
{
    carry_on(relay, take_frame(relay, frame));
}

/* A failure is left for write_or_hold() to find. */
static size_t take_piped(void *relay, const struct piped_data *data)
{
    struct relay *r = relay;
    if (r->state != RELAY_OPEN || r->gate_ended || r->held.bytes.len)
        return 0;
    ssize_t n = splice(data->fd, NULL, r->socket.fd, NULL, data->len,
                       SPLICE_F_NONBLOCK | (data->more ? SPLICE_F_MORE : 0));
    size_t taken = n > 0 ? (size_t)n : 0;
    r->received += taken == data->len ? frame_cost(taken) : taken;
    settle(r);
    return taken;
}

static struct relay *relay_new(int fd)
{
    static const struct door_stream_ops ops = {
        .receive = on_frame, .take_piped = take_piped, .lost = reset};
    struct relay *r = mem_zalloc(sizeof *r);
    r->stream = (struct door_stream){.ops = &ops, .owner = r};
    r->socket = watch_of(fd, on_socket, r);
    r->held = (struct backlog){.bytes.max = FRAME_WINDOW, .evict = reset, .owner = r};
    r->credit = FRAME_WINDOW;
    r->made_at = r->read_at = clock_steady_ms();
    r->linger = (struct timer){.fire = relay_free, .owner = r};
    TAILQ_INSERT_TAIL(&all, r, in_all);
    return r;
}

bool relays_are_full(void)
{
    return outward_count >= MAX_OUTWARD;
}

void relay_outward(int fd, const struct socket_name *asker, const char *host)
{
    struct relay *r = relay_new(fd);
    r->stream.asker = *asker;
    outward_count++;
    door_stream_ask(&r->stream, DOOR_CONNECT, host, endpoint_port(&asker->target));
}

void relay_inward(int fd, uint32_t id)
{
    struct relay *r = relay_new(fd);
    r->state = RELAY_OPEN;
    door_stream_adopt(&r->stream, id);
    door_send(id, FRAME_REPLY, slice_str(""));
    settle(r);
}

bool relays_resume(void)
{
    bool any = false;
    for (struct relay *r; link_has_room(door_link()) && (r = TAILQ_FIRST(&starved)); any = true) {
        TAILQ_REMOVE(&starved, r, in_starved);
        r->is_starved = false;
        carry_on(r, read_from_program(r));
    }
    return any;
}

bool relays_await_verdict(int64_t from, int64_t until)
{
    const struct relay *r;
    TAILQ_FOREACH (r, &all, in_all)
        if (r->state == RELAY_ASKING && r->made_at >= from && r->made_at <= until &&
            poll(&(struct pollfd){r->socket.fd, POLLRDHUP, 0}, 1, 0) > 0)
            return true;
    return false;
}

/* The end of a large upload waits behind it in the program's socket, where only /proc shows it. */
static bool has_last_bytes(struct relay *r)
{
    struct pollfd input = {r->socket.fd, POLLIN | POLLRDHUP, 0};
    if (!r->is_closed && poll(&input, 1, 0) > 0)
        r->is_closed = (input.revents & POLLRDHUP) ||
                       (r->stream.asker.type && socket_is_closed(&r->stream.asker));
    return r->is_closed;
}

bool relays_await_delivery(int64_t from, int64_t until)
{
    int64_t stalled_at = clock_steady_ms() - DOOR_PATIENCE_MS;
    if (door_link()->awaited && last_eof_at >= from && last_eof_at > stalled_at)
        return true;
    struct relay *r;
    TAILQ_FOREACH (r, &all, in_all)
        if (r->state != RELAY_LINGERING && !r->program_ended && r->made_at >= from &&
            r->made_at <= until && r->read_at > stalled_at && has_last_bytes(r))
            return true;
    return false;
}
