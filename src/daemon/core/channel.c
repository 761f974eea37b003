#include "daemon/core/channel.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "wire/door.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_ANSWER = 16 * 1024, /* a REPLY or a CLOSE */
    MAX_EXIT = MAX_ANSWER + DOOR_DENIALS_KEPT * DOOR_MAX_DENIAL,
    MAX_STALE = 4 * 1024 * 1024, /* left in the channel from the last epoch */
    SEND_QUEUE_BUSY = 1024 * 1024,
    SEND_QUEUE_FULL = 8 * 1024 * 1024,
    READ_SIZE = 256 * 1024,
    NONCE_FIELD_SIZE = 5 + GUEST_NONCE_SIZE,
};

struct channel {
    int fd;
    enum channel_state state;
    const char *fault;
    struct task task, *owner;
    struct watch readable, writable;
    struct buf in, out, greeting;
    uint8_t nonce_field[NONCE_FIELD_SIZE];
    size_t stale;
    LIST_HEAD(, stream) streams;
    size_t stream_count;
    uint32_t last_id;
    int64_t used_at;
};

static void stream_free(struct stream *s)
{
    buf_free(&s->reply);
    buf_free(&s->result);
    buf_free(&s->inbox);
    buf_free(&s->sent);
    free(s);
}

static void close_stream(struct stream *s, bool lost)
{
    LIST_REMOVE(s, link);
    s->channel->stream_count--;
    s->channel->used_at = clock_steady_ms();
    task_wake(s->channel->owner);
    s->channel = NULL;
    s->closed = true;
    s->lost = lost;
    if (s->owner)
        task_wake(s->owner);
    else
        stream_free(s);
}

static void shut(struct channel *c, enum channel_state state, const char *fault)
{
    if (c->state >= CHANNEL_CLOSED)
        return;
    c->state = state;
    c->fault = fault;
    watch_drop(&c->readable);
    watch_drop(&c->writable);
    fd_drop(&c->fd);
    task_wake(c->owner);
    for (struct stream *s = LIST_FIRST(&c->streams), *next; s; s = next) {
        next = LIST_NEXT(s, link);
        close_stream(s, true);
    }
}

static void send_frame(struct channel *c, struct frame frame)
{
    if (!frame_put(&c->out, frame))
        shut(c, CHANNEL_BROKEN, "the guest has stopped reading");
    task_wake(&c->task);
}

/* These return what was wrong with the frame, or NULL. */
static const char *accept_data(struct stream *s, struct frame frame)
{
    if (frame_cost(frame.payload.len) > s->receive_credit)
        return "the guest sent more than it was allowed to";
    s->receive_credit -= frame_cost(frame.payload.len);
    if (s->owner)
        frame_put(&s->inbox, frame);
    return NULL;
}

static const char *accept_credit(struct stream *s, struct slice payload)
{
    uint64_t amount = 0;
    slice_take_uint(&payload, 4, &amount);
    if (amount == 0 || amount > FRAME_WINDOW - s->send_credit)
        return "the guest gave back credit that it never had";
    s->send_credit += amount;
    return NULL;
}

static struct stream *find_stream(const struct channel *c, uint32_t id)
{
    struct stream *s = LIST_FIRST(&c->streams);
    while (s && s->id != id)
        s = LIST_NEXT(s, link);
    return s;
}

static const char *accept_frame(struct channel *c, struct frame frame)
{
    struct stream *s = find_stream(c, frame.stream);
    if (!s)
        return "the guest used a stream that is not open";
    task_wake(s->owner);
    if (frame.type == FRAME_DATA)
        return accept_data(s, frame);
    if (frame.type == FRAME_CREDIT)
        return accept_credit(s, frame.payload);
    bool is_reply = frame.type == FRAME_REPLY && !s->replied;
    if ((!is_reply && frame.type != FRAME_CLOSE) ||
        !buf_append(is_reply ? &s->reply : &s->result, frame.payload.ptr, frame.payload.len))
        return "the guest sent a frame out of turn";
    if (is_reply)
        s->replied = true;
    else
        close_stream(s, false);
    return NULL;
}

static const char *accept_hello(struct channel *c, struct frame frame)
{
    if (frame.type != FRAME_HELLO || msg_get_u64(frame.payload, GF_PROTOCOL, 0) != GUEST_PROTOCOL)
        return "the guest speaks another protocol";
    if (msg_has(frame.payload, GF_KEEP))
        buf_append(&c->greeting, frame.payload.ptr, frame.payload.len);
    c->state = CHANNEL_OPEN;
    task_wake(c->owner);
    return NULL;
}

/* Drops what the guest sent to an earlier daemon. True once the input starts with its HELLO. */
static bool find_hello(struct channel *c)
{
    const size_t span = FRAME_HEADER_SIZE + NONCE_FIELD_SIZE;
    if (c->in.len < span)
        return false;
    const uint8_t *found = memmem(c->in.data + FRAME_HEADER_SIZE, c->in.len - FRAME_HEADER_SIZE,
                                  c->nonce_field, NONCE_FIELD_SIZE);
    size_t stale = found ? (size_t)(found - c->in.data) - FRAME_HEADER_SIZE : c->in.len - span + 1;
    buf_consume(&c->in, stale);
    c->stale += stale;
    if (c->stale > MAX_STALE)
        shut(c, CHANNEL_BROKEN, "the guest sent garbage in place of a greeting");
    return found && c->state == CHANNEL_GREETING;
}

static void accept_frames(struct channel *c)
{
    if (c->state == CHANNEL_GREETING && !find_hello(c))
        return;
    struct slice rest = buf_slice(&c->in);
    struct frame frame;
    for (enum frame_status status; (status = frame_take(&rest, &frame)) != FRAME_MORE;) {
        const char *fault = status != FRAME_OK             ? "the guest sent garbage"
                            : c->state == CHANNEL_GREETING ? accept_hello(c, frame)
                                                           : accept_frame(c, frame);
        if (fault) {
            shut(c, CHANNEL_BROKEN, fault);
            return;
        }
    }
    buf_consume(&c->in, c->in.len - rest.len);
}

/* One read a turn, so that a busy guest cannot keep the loop to itself. */
static void receive(struct channel *c)
{
    c->readable.ready = false;
    ssize_t n = fd_read_into(c->fd, &c->in, READ_SIZE);
    if (n > 0)
        accept_frames(c);
    else if (n >= 0 || (errno != EAGAIN && errno != EINTR))
        shut(c, CHANNEL_CLOSED, "the guest has gone");
}

static void transmit(struct channel *c)
{
    bool was_busy = c->out.len >= SEND_QUEUE_BUSY;
    /* If the guest has gone, reading will say so after its last words. */
    if (fd_flush(c->fd, &c->out) < 0)
        buf_consume(&c->out, c->out.len);
    watch_enable(&c->writable, c->out.len > 0);
    struct stream *s;
    if (was_busy && c->out.len < SEND_QUEUE_BUSY)
        LIST_FOREACH (s, &c->streams, link)
            task_wake(s->owner);
}

static void channel_step(void *context)
{
    struct channel *c = context;
    if (c->state < CHANNEL_CLOSED && c->readable.ready)
        receive(c);
    if (c->state < CHANNEL_CLOSED)
        transmit(c);
    /* An idle box keeps no buffers. */
    if (c->in.len == 0)
        buf_free(&c->in);
    if (c->out.len == 0)
        buf_free(&c->out);
}

struct channel *channel_open(int fd, struct slice settings, struct task *owner)
{
    struct channel *c = mem_zalloc(sizeof *c);
    *c = (struct channel){
        .fd = fd,
        .owner = owner,
        .in = {.max = FRAME_MAX_SIZE + READ_SIZE},
        .greeting = {.max = FRAME_MAX_PAYLOAD},
        .out = {.max = 2 * (size_t)SEND_QUEUE_FULL},
    };
    fd_set_nonblocking(fd);
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){FRAME_WINDOW}, sizeof(int));
    task_init(&c->task, channel_step, c);
    watch_init(&c->readable, fd, EV_READ, &c->task);
    watch_init(&c->writable, fd, EV_WRITE, &c->task);
    watch_enable(&c->readable, true);
    uint8_t nonce[GUEST_NONCE_SIZE];
    random_bytes(nonce, sizeof nonce);
    AUTO_BUF struct buf hello = {.max = FRAME_MAX_PAYLOAD};
    msg_put(&hello, GF_NONCE, slice_of(nonce, sizeof nonce));
    memcpy(c->nonce_field, hello.data, NONCE_FIELD_SIZE);
    msg_put_u64(&hello, GF_PROTOCOL, GUEST_PROTOCOL);
    buf_append(&hello, settings.ptr, settings.len);
    /* Only a guest that has had its settings can have been left with a torn frame. */
    if (settings.len == 0 || msg_has(settings, GF_ANEW)) {
        memset(buf_reserve(&c->out, FRAME_MAX_SIZE), 0, FRAME_MAX_SIZE);
        c->out.len = FRAME_MAX_SIZE;
    }
    send_frame(c, (struct frame){FRAME_HELLO, 0, 0, buf_slice(&hello)});
    return c;
}

enum channel_state channel_state(const struct channel *channel)
{
    return channel ? channel->state : CHANNEL_CLOSED;
}

struct slice channel_greeting(const struct channel *channel)
{
    return buf_slice(&channel->greeting);
}

const char *channel_fault(const struct channel *channel)
{
    return channel && channel->fault ? channel->fault : "the guest has gone";
}

bool channel_has_stream(const struct channel *channel, uint32_t id)
{
    return channel && find_stream(channel, id);
}

int64_t channel_used_at(const struct channel *channel)
{
    return !channel ? 0 : channel->stream_count ? INT64_MAX : channel->used_at;
}

bool channel_must_thaw(const struct channel *channel)
{
    const struct stream *s = channel ? LIST_FIRST(&channel->streams) : NULL;
    while (s && !s->thaws)
        s = LIST_NEXT(s, link);
    return s;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    shut(channel, CHANNEL_CLOSED, NULL);
    task_drop(&channel->task);
    buf_free(&channel->in);
    buf_free(&channel->out);
    buf_free(&channel->greeting);
    free(channel);
}

/* Nobody would read DATA on any other stream, so those give the guest no credit for it. */
static bool returns_data(enum guest_op op)
{
    return op == GUEST_OUTPUT || op == GUEST_READ || op == GUEST_LIST || op == GUEST_PACK ||
           op == GUEST_CHANGES || op == GUEST_WATCH;
}

struct stream *stream_open(struct channel *channel, enum guest_op op, struct slice fields,
                           struct task *owner, struct err *e)
{
    if (channel_state(channel) >= CHANNEL_CLOSED) {
        err_set(e, &ERR_BOX_ENDED, "the box has ended");
        return NULL;
    }
    if (channel->stream_count == FRAME_MAX_STREAMS || channel->out.len > SEND_QUEUE_FULL) {
        err_set(e, &ERR_LIMIT, "the box has %zu calls in progress", channel->stream_count);
        err_remedy(e, "Wait for some of them to finish.");
        return NULL;
    }
    struct stream *s = mem_zalloc(sizeof *s);
    *s = (struct stream){
        .reply = {.max = MAX_ANSWER},
        .result = {.max = op == GUEST_START || op == GUEST_WAIT ? MAX_EXIT : MAX_ANSWER},
        .inbox = {.max = FRAME_WINDOW},
        .channel = channel,
        .owner = owner,
        .id = ++channel->last_id,
        .send_credit = FRAME_WINDOW,
        .receive_credit = returns_data(op) ? FRAME_WINDOW : 0,
    };
    LIST_INSERT_HEAD(&channel->streams, s, link);
    channel->stream_count++;
    task_wake(channel->owner);
    send_frame(channel, (struct frame){FRAME_OPEN, (uint8_t)op, s->id, fields});
    return s;
}

bool stream_peek(const struct stream *s, struct frame *data)
{
    struct slice rest = buf_slice(&s->inbox);
    return frame_take(&rest, data) == FRAME_OK;
}

void stream_pop(struct stream *s)
{
    struct frame data;
    if (!stream_peek(s, &data))
        return;
    buf_consume(&s->inbox, FRAME_HEADER_SIZE + data.payload.len + 1);
    s->owed += frame_cost(data.payload.len);
    if (s->closed || s->owed < FRAME_WINDOW / 4)
        return;
    frame_put_credit(&s->channel->out, s->id, s->owed);
    task_wake(&s->channel->task);
    s->receive_credit += s->owed;
    s->owed = 0;
}

bool stream_has_room(const struct stream *s)
{
    return !s->closed && s->send_credit >= frame_cost(FRAME_MAX_DATA) &&
           s->channel->out.len < SEND_QUEUE_BUSY;
}

void stream_send(struct stream *s, struct slice bytes)
{
    if (s->closed || bytes.len == 0)
        return;
    buf_append(&s->sent, bytes.ptr, bytes.len);
    s->send_credit -= frame_cost(bytes.len);
    send_frame(s->channel, (struct frame){FRAME_DATA, 0, s->id, bytes});
}

void stream_send_eof(struct stream *s)
{
    if (!s->closed)
        send_frame(s->channel, (struct frame){FRAME_EOF, 0, s->id, slice_str("")});
}

void stream_feed(struct stream *s, struct buf *bytes, bool *sent_eof)
{
    while (bytes->len && stream_has_room(s)) {
        size_t len = min_u64(bytes->len, FRAME_MAX_DATA);
        stream_send(s, slice_of(bytes->data, len));
        buf_consume(bytes, len);
    }
    if (!bytes->len && !*sent_eof)
        stream_send_eof(s);
    *sent_eof = !bytes->len;
}

int stream_outcome(const struct stream *s, struct err *e)
{
    if (!s->closed || s->inbox.len)
        return 0;
    if (s->lost)
        return err_set(e, &ERR_BOX_ENDED, "the box ended, or was started again, during the call");
    return msg_get_err(buf_slice(&s->result), e) < 0 ? -1 : 1;
}

void stream_release(struct stream **stream)
{
    struct stream *s = *stream;
    *stream = NULL;
    if (s && s->closed) {
        stream_free(s);
    } else if (s) {
        /* It stays listed until the guest closes it, so that its late frames are no offence. */
        s->owner = NULL;
        buf_free(&s->inbox);
        send_frame(s->channel, (struct frame){FRAME_CANCEL, 0, s->id, slice_str("")});
    }
}
