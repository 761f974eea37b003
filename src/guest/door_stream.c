#include "guest/door_stream.h"

#include "base/mem.h"
#include "guest/blame.h"
#include "wire/door.h"
#include "wire/msg.h"

enum { BUCKETS = 127, MANY_STREAMS = 32 };

static struct link gate;
static link_receiver *on_open;
static bool has_epoch;
static uint32_t next_id;
/* Oldest first. */
static TAILQ_HEAD(, door_stream) all = TAILQ_HEAD_INITIALIZER(all);
static LIST_HEAD(, door_stream) by_id[BUCKETS];
static size_t stream_count;

struct link *door_link(void)
{
    return &gate;
}

void door_send(uint32_t id, enum frame_type type, struct slice payload)
{
    frame_put(&gate.unsent, (struct frame){type, 0, id, payload});
}

void door_send_reset(uint32_t id)
{
    AUTO_BUF struct buf message = {.max = 32};
    msg_put_u64(&message, DF_RESET, 1);
    door_send(id, FRAME_CLOSE, buf_slice(&message));
}

static void set_id(struct door_stream *s, uint32_t id)
{
    if (s->id)
        LIST_REMOVE(s, in_bucket);
    s->id = id;
    if (id)
        LIST_INSERT_HEAD(&by_id[id % BUCKETS], s, in_bucket);
}

static void enlist(struct door_stream *s)
{
    s->is_listed = true;
    TAILQ_INSERT_TAIL(&all, s, in_all);
    stream_count++;
}

static void stop_waiting(struct door_stream *s)
{
    timer_stop(&s->patience);
    buf_free(&s->request);
}

void door_stream_leave(struct door_stream *s)
{
    if (!s->is_listed)
        return;
    s->is_listed = false;
    TAILQ_REMOVE(&all, s, in_all);
    set_id(s, 0);
    stop_waiting(s);
    if (stream_count-- == MANY_STREAMS)
        link_trim_soon(&gate);
}

void door_stream_reset(struct door_stream *s)
{
    if (s->id)
        door_send_reset(s->id);
    door_stream_leave(s);
}

static void give_up(void *stream)
{
    struct door_stream *s = stream;
    door_stream_reset(s);
    s->ops->lost(s->owner);
}

static void send_open(struct door_stream *s)
{
    set_id(s, next_id);
    next_id += 2;
    frame_put(&gate.unsent, (struct frame){FRAME_OPEN, s->op, s->id, buf_slice(&s->request)});
}

void door_stream_ask(struct door_stream *s, uint8_t op, const char *host, uint16_t port)
{
    s->op = op;
    s->request.max = KIB(1);
    msg_put_str(&s->request, DF_HOST, host);
    if (port)
        msg_put_u64(&s->request, DF_PORT, port);
    enlist(s);
    bool is_hopeless = gate.socket.fd < 0 || link_is_jammed(&gate) || next_id == UINT32_MAX;
    s->patience = (struct timer){.fire = give_up, .owner = s};
    timer_start(&s->patience, is_hopeless ? 0 : DOOR_PATIENCE_MS);
    if (has_epoch && !is_hopeless)
        send_open(s);
}

void door_stream_adopt(struct door_stream *s, uint32_t id)
{
    enlist(s);
    set_id(s, id);
}

/* Only the streams that await their answer are left, without numbers. */
static void end_epoch(void)
{
    buf_consume(&gate.unsent, gate.unsent.len);
    gate.awaited = 0;
    for (struct door_stream *s = TAILQ_FIRST(&all), *next; s; s = next) {
        next = TAILQ_NEXT(s, in_all);
        set_id(s, 0);
        if (!s->request.len)
            give_up(s);
    }
}

static void begin_epoch(struct slice hello)
{
    end_epoch();
    AUTO_BUF struct buf answer = {.max = FRAME_MAX_PAYLOAD};
    msg_put(&answer, DF_NONCE, msg_get(hello, DF_NONCE));
    msg_put_u64(&answer, DF_PROTOCOL, DOOR_PROTOCOL);
    door_send(0, FRAME_HELLO, buf_slice(&answer));
    has_epoch = true;
    next_id = 1;
    struct door_stream *s;
    TAILQ_FOREACH (s, &all, in_all)
        send_open(s);
}

void door_streams_disown(void)
{
    has_epoch = false;
    end_epoch();
}

static struct door_stream *find(uint32_t id)
{
    struct door_stream *s = LIST_FIRST(&by_id[id % BUCKETS]);
    while (s && s->id != id)
        s = LIST_NEXT(s, in_bucket);
    return s;
}

static size_t offer_piped(const struct piped_data *data)
{
    const struct door_stream *s = find(data->stream);
    return s && s->ops->take_piped ? s->ops->take_piped(s->owner, data) : 0;
}

static ssize_t read_channel(struct link *l)
{
    return bulk_read(l, offer_piped);
}

static void deliver(const struct frame *frame)
{
    struct door_stream *s = find(frame->stream);
    if (!s)
        return;
    if (frame->type == FRAME_REPLY || frame->type == FRAME_CLOSE) {
        stop_waiting(s);
        for (struct slice rest = frame->payload, denial; msg_next(&rest, DF_DENIAL, &denial);)
            blame(denial, &s->asker);
    }
    if (frame->type == FRAME_CLOSE)
        door_stream_leave(s);
    s->ops->receive(s->owner, frame);
}

static void receive(const struct frame *frame)
{
    bulk_observe(frame);
    if (frame->type == FRAME_HELLO)
        begin_epoch(frame->payload);
    else if (frame->type == FRAME_OPEN)
        on_open(frame);
    else
        deliver(frame);
}

static void give_up_all(void *unused)
{
    (void)unused;
    while (!TAILQ_EMPTY(&all))
        give_up(TAILQ_FIRST(&all));
}

/* A stream's owner may be in the middle of a flush. */
static void end_later(bool closed)
{
    static struct timer ending = {.fire = give_up_all};
    (void)closed;
    timer_start(&ending, 0);
}

void door_streams_init(int fd, link_receiver *serve)
{
    on_open = serve;
    gate = (struct link){.receive = receive, .ended = end_later, .read = read_channel};
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){FRAME_WINDOW}, sizeof(int));
    if (link_open(&gate, fd) < 0)
        watch_close(&gate.socket);
}
