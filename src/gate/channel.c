#include "gate/channel.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    READ_SIZE = 256 * 1024,
    MAX_STALE = 16 * 1024 * 1024,      /* left in the channel from the last epoch */
    SEND_QUEUE_BUSY = 256 * 1024,      /* DATA waits */
    SEND_QUEUE_FULL = 8 * 1024 * 1024, /* more than the answers to all that a guest may ask */
    FRAMES_PER_TURN = 1024,
    FRAMES_PER_OPEN = 16, /* what a decision counts as */
    TIDY_MS = 1000,
    BUCKETS = 64,
};

struct channel {
    int fd;
    enum channel_state state;
    const char *fault;
    struct task receiver, sender, tidier, *owner;
    channel_opener *opener;
    struct watch readable, writable;
    struct buf in, out;
    bool has_backlog, tidy_is_due;
    struct buf nonce_field;
    size_t stale;
    LIST_HEAD(, stream) streams[BUCKETS];
    TAILQ_HEAD(, stream) queue; /* those that wait for room */
    uint32_t last_id[2];        /* ours, and the guest's */
    size_t own_streams, links;
};

static size_t bucket_of(uint32_t id)
{
    return id / 2 % BUCKETS;
}

static void leave_queue(struct channel *c, struct stream *s)
{
    if (s->is_queued)
        TAILQ_REMOVE(&c->queue, s, turn);
    s->is_queued = false;
}

bool channel_add(struct channel *c, struct stream *s, size_t spare)
{
    if (c->state >= CHANNEL_CLOSED)
        return false;
    if (s->id == 0) {
        if (c->own_streams + spare >= DOOR_MAX_STREAMS || c->last_id[0] > UINT32_MAX - 2)
            return false;
        c->own_streams++;
        s->id = c->last_id[0] += 2;
    }
    s->channel = c;
    LIST_INSERT_HEAD(&c->streams[bucket_of(s->id)], s, link);
    if (s->is_link && c->links++ == 0)
        task_wake(c->owner);
    return true;
}

void channel_remove(struct stream *s)
{
    leave_queue(s->channel, s);
    s->channel->own_streams -= s->id % 2 == 0;
    if (s->is_link && --s->channel->links == 0)
        task_wake(s->channel->owner);
    LIST_REMOVE(s, link);
    s->channel = NULL;
}

bool channel_has_links(const struct channel *channel)
{
    return channel->links > 0;
}

static void shut(struct channel *c, const char *fault)
{
    if (c->state >= CHANNEL_CLOSED)
        return;
    c->state = fault ? CHANNEL_BROKEN : CHANNEL_CLOSED;
    c->fault = fault;
    watch_drop(&c->readable);
    watch_drop(&c->writable);
    fd_drop(&c->fd);
    task_wake(c->owner);
    for (size_t i = 0; i < BUCKETS; i++)
        for (struct stream *s; (s = LIST_FIRST(&c->streams[i]));)
            stream_end(s, fault || !s->got_eof);
}

/* An overflow is left to the sender's step, so that no caller has its stream taken away. */
void channel_send(struct channel *c, struct frame frame)
{
    if (!c->out.overflowed)
        frame_put(&c->out, frame);
    task_wake(&c->sender);
}

void channel_answer(struct channel *c, uint32_t id, struct slice fields)
{
    channel_send(c, (struct frame){FRAME_CLOSE, 0, id, fields});
}

static bool has_room(const struct channel *c)
{
    return c->out.len < SEND_QUEUE_BUSY && !c->writable.enabled;
}

bool channel_has_room(struct stream *s)
{
    if (has_room(s->channel))
        return true;
    if (!s->is_queued)
        TAILQ_INSERT_TAIL(&s->channel->queue, s, turn);
    s->is_queued = true;
    return false;
}

uint8_t *channel_reserve(struct channel *c, size_t most)
{
    return frame_reserve(&c->out, most);
}

void channel_commit(struct channel *c, uint32_t id, size_t len)
{
    frame_commit(&c->out, FRAME_DATA, 0, id, len);
    task_wake(&c->sender);
}

void channel_send_piped(struct channel *c, uint32_t id, int pipe_fd, size_t len)
{
    buf_append_uint(&c->out, 1, FRAME_DATA);
    buf_append_uint(&c->out, 1, 0);
    buf_append_uint(&c->out, 4, id);
    buf_append_uint(&c->out, 4, len);
    fd_flush(c->fd, &c->out);
    ssize_t sent = c->out.len ? 0 : splice(pipe_fd, NULL, c->fd, NULL, len, SPLICE_F_NONBLOCK);
    size_t left = len - (sent > 0 ? (size_t)sent : 0);
    /* A byte left in the pipe would go to another box. */
    if (left && fd_read_into(pipe_fd, &c->out, left) != (ssize_t)left)
        abort();
    buf_append_uint(&c->out, 1, FRAME_END);
    task_wake(&c->sender);
}

/* An idle box keeps no buffers, and a busy one does not make them anew for each frame. */
static void tidy(void *context)
{
    struct channel *c = context;
    c->tidy_is_due = false;
    if (c->in.len == 0)
        buf_free(&c->in);
    if (c->out.len == 0)
        buf_free(&c->out);
    struct stream *s;
    for (size_t i = 0; i < BUCKETS; i++)
        LIST_FOREACH (s, &c->streams[i], link)
            if (s->inbox.len == 0)
                buf_free(&s->inbox);
}

static void tidy_later(struct channel *c)
{
    if (!c->tidy_is_due)
        task_wake_in(&c->tidier, TIDY_MS);
    c->tidy_is_due = true;
}

static void transmit(void *context)
{
    struct channel *c = context;
    if (c->out.overflowed)
        shut(c, "the guest has stopped reading");
    if (c->state >= CHANNEL_CLOSED)
        return;
    /* If the guest has gone, reading will say so after its last words. */
    if ((!c->writable.enabled || c->writable.ready) && fd_flush(c->fd, &c->out) < 0)
        buf_consume(&c->out, c->out.len);
    c->writable.ready = false;
    watch_enable(&c->writable, c->out.len > 0);
    tidy_later(c);
    struct stream *next = TAILQ_FIRST(&c->queue);
    if (next && has_room(c)) {
        leave_queue(c, next);
        task_wake(next->owner);
        task_wake(&c->sender);
    }
}

/* These return what was wrong with the frame, or NULL. */
static const char *accept_hello(struct channel *c, struct frame frame)
{
    if (frame.type != FRAME_HELLO || msg_get_u64(frame.payload, DF_PROTOCOL, 0) != DOOR_PROTOCOL)
        return "the guest speaks another protocol";
    c->state = CHANNEL_OPEN;
    return NULL;
}

static const char *accept_frame(struct channel *c, struct frame frame)
{
    if (c->state == CHANNEL_GREETING)
        return accept_hello(c, frame);
    uint32_t *last_id = &c->last_id[frame.stream % 2];
    if (frame.type == FRAME_OPEN) {
        if (frame.stream % 2 == 0 || frame.stream <= *last_id)
            return "the guest opened a stream with a wrong number";
        *last_id = frame.stream;
        return c->opener(c->owner->context, frame);
    }
    if (frame.stream == 0 || frame.stream > *last_id)
        return "the guest used a stream that was never opened";
    struct stream *s = LIST_FIRST(&c->streams[bucket_of(frame.stream)]);
    while (s && s->id != frame.stream)
        s = LIST_NEXT(s, link);
    return s ? stream_hear(s, frame) : NULL;
}

/* Drops what the guest sent to an earlier gate. True once the input starts with its HELLO. */
static bool skip_to_hello(struct channel *c)
{
    size_t span = FRAME_HEADER_SIZE + c->nonce_field.len;
    for (; c->in.len >= span; buf_consume(&c->in, 1), c->stale++)
        if (memcmp(c->in.data + FRAME_HEADER_SIZE, c->nonce_field.data, c->nonce_field.len) == 0)
            return true;
    if (c->stale > MAX_STALE)
        shut(c, "the guest sent garbage in place of a greeting");
    return false;
}

static void accept_frames(struct channel *c)
{
    if (c->state == CHANNEL_GREETING && !skip_to_hello(c))
        return;
    struct slice rest = buf_slice(&c->in);
    struct frame frame;
    int allowance = FRAMES_PER_TURN;
    for (enum frame_status status;
         allowance > 0 && (status = frame_take(&rest, &frame)) != FRAME_MORE;) {
        const char *fault = status == FRAME_OK ? accept_frame(c, frame) : "the guest sent garbage";
        if (fault) {
            shut(c, fault);
            return;
        }
        allowance -= frame.type == FRAME_OPEN ? FRAMES_PER_OPEN : 1;
    }
    buf_consume(&c->in, c->in.len - rest.len);
    /* Unlike a wake, an alarm waits for the next turn, in which other boxes are heard too. */
    c->has_backlog = allowance <= 0;
    watch_enable(&c->readable, !c->has_backlog);
    if (c->has_backlog)
        task_wake_in(&c->receiver, 0);
}

static void receive(void *context)
{
    struct channel *c = context;
    if (c->state >= CHANNEL_CLOSED)
        return;
    tidy_later(c);
    ssize_t n = c->has_backlog ? 1 : fd_read_into(c->fd, &c->in, READ_SIZE);
    if (n > 0)
        accept_frames(c);
    else if (n == 0 || errno != EAGAIN)
        shut(c, NULL);
}

static void greet(struct channel *c, bool fresh)
{
    uint8_t nonce[GUEST_NONCE_SIZE];
    random_bytes(nonce, sizeof nonce);
    msg_put(&c->nonce_field, DF_NONCE, slice_of(nonce, sizeof nonce));
    AUTO_BUF struct buf hello = {.max = KIB(1)};
    buf_append(&hello, c->nonce_field.data, c->nonce_field.len);
    msg_put_u64(&hello, DF_PROTOCOL, DOOR_PROTOCOL);
    if (!fresh) {
        memset(buf_reserve(&c->out, FRAME_MAX_SIZE), 0, FRAME_MAX_SIZE);
        c->out.len = FRAME_MAX_SIZE;
    }
    channel_send(c, (struct frame){FRAME_HELLO, 0, 0, buf_slice(&hello)});
}

struct channel *channel_open(int fd, bool fresh, struct task *owner, channel_opener *opener)
{
    struct channel *c = mem_zalloc(sizeof *c);
    *c = (struct channel){
        .fd = fd,
        .owner = owner,
        .opener = opener,
        .in.max = FRAME_MAX_SIZE + READ_SIZE,
        .out.max = SEND_QUEUE_FULL,
        .nonce_field.max = KIB(1),
    };
    TAILQ_INIT(&c->queue);
    fd_set_nonblocking(fd);
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){FRAME_WINDOW}, sizeof(int));
    task_init(&c->receiver, receive, c);
    task_init(&c->sender, transmit, c);
    task_init(&c->tidier, tidy, c);
    watch_init(&c->readable, fd, EV_READ, &c->receiver);
    watch_init(&c->writable, fd, EV_WRITE, &c->sender);
    watch_enable(&c->readable, true);
    greet(c, fresh);
    return c;
}

enum channel_state channel_state(const struct channel *c)
{
    return c->state;
}

const char *channel_fault(const struct channel *c)
{
    return c->fault;
}

void channel_hang_up(struct channel *c)
{
    if (c->state < CHANNEL_CLOSED && shutdown(c->fd, SHUT_RD) < 0)
        shut(c, NULL);
}

void channel_free(struct channel *c)
{
    /* So that a box that lives on hears of its connections' resets. */
    if (c->state < CHANNEL_CLOSED)
        fd_flush(c->fd, &c->out);
    shut(c, NULL);
    task_drop(&c->receiver);
    task_drop(&c->sender);
    task_drop(&c->tidier);
    buf_free(&c->in);
    buf_free(&c->out);
    buf_free(&c->nonce_field);
    free(c);
}
