#include "guest/stream.h"

#include "base/mem.h"
#include "guest/channel.h"
#include "wire/msg.h"

#include <stdlib.h>

enum { CREDIT_BATCH = FRAME_WINDOW / 4, STEPS_PER_TURN = 256 };

static struct stream_group all = TAILQ_HEAD_INITIALIZER(all);
static struct stream_group awake = TAILQ_HEAD_INITIALIZER(awake);
static size_t stream_count;

static struct stream *find(uint32_t id)
{
    struct stream *s = TAILQ_FIRST(&all);
    while (s && s->id != id)
        s = TAILQ_NEXT(s, in_all);
    return s;
}

static void stream_free(struct stream *s)
{
    if (s->group)
        TAILQ_REMOVE(s->group, s, in_group);
    if (s->ops && s->ops->drop)
        s->ops->drop(s);
    if (s->awake)
        TAILQ_REMOVE(&awake, s, in_awake);
    TAILQ_REMOVE(&all, s, in_all);
    stream_count--;
    buf_free(&s->inbox);
    free(s->state);
    free(s);
}

void streams_open(const struct frame *frame, stream_opener *opener)
{
    if (find(frame->stream))
        return;
    struct stream *s = mem_zalloc(sizeof *s);
    s->id = frame->stream;
    s->op = frame->lane;
    s->inbox.max = FRAME_WINDOW;
    s->credit = FRAME_WINDOW;
    TAILQ_INSERT_HEAD(&all, s, in_all);

    struct err e;
    if (++stream_count > FRAME_MAX_STREAMS) {
        err_set(&e, &ERR_LIMIT, "the box already has %d calls in progress", FRAME_MAX_STREAMS);
    } else if (!opener) {
        err_set(&e, &ERR_UNSUPPORTED, "this box's guest does not know operation %d", s->op);
        err_remedy(&e, "Make a new box: this one was made by an older hutch.");
    } else if (opener(s, frame->payload, &e) == 0) {
        stream_wake(s);
        return;
    }
    stream_fail(s, &e);
}

void streams_receive(const struct frame *frame)
{
    struct stream *s = find(frame->stream);
    if (!s)
        return;
    struct slice payload = frame->payload;
    uint64_t amount = 0;
    if (frame->type == FRAME_CANCEL) {
        stream_close(s, slice_str(""));
        return;
    }
    if (frame->type == FRAME_EOF)
        s->inbox_ended = true;
    if (frame->type == FRAME_CREDIT && slice_take_uint(&payload, 4, &amount))
        s->credit += amount;
    if (frame->type == FRAME_DATA) {
        s->received += frame_cost(payload.len);
        if (s->inbox_ended || !buf_append(&s->inbox, payload.ptr, payload.len)) {
            struct err e;
            err_set(&e, &ERR_INTERNAL, "the host sent data beyond its credit or after its end");
            stream_fail(s, &e);
            return;
        }
    }
    stream_wake(s);
}

void streams_forget(void)
{
    while (!TAILQ_EMPTY(&all))
        stream_free(TAILQ_FIRST(&all));
}

bool streams_pump(void)
{
    for (int i = 0; i < STEPS_PER_TURN && !TAILQ_EMPTY(&awake) && channel_has_room(); i++) {
        struct stream *s = TAILQ_FIRST(&awake);
        TAILQ_REMOVE(&awake, s, in_awake);
        s->awake = false;
        s->ops->step(s);
    }
    channel_flush();
    return !TAILQ_EMPTY(&awake) && channel_has_room();
}

void stream_wake(struct stream *s)
{
    if (!s->awake)
        TAILQ_INSERT_TAIL(&awake, s, in_awake);
    s->awake = true;
}

void stream_reply(struct stream *s, struct slice message)
{
    channel_send((struct frame){FRAME_REPLY, 0, s->id, message});
}

size_t stream_room(const struct stream *s)
{
    return s->credit > frame_cost(0) ? min_u64(s->credit - frame_cost(0), FRAME_MAX_DATA) : 0;
}

void stream_send(struct stream *s, uint8_t lane, struct slice data)
{
    s->credit -= frame_cost(data.len);
    channel_send((struct frame){FRAME_DATA, lane, s->id, data});
}

void stream_consume(struct stream *s, size_t len)
{
    buf_consume(&s->inbox, len);
    size_t passed_on = s->received - s->inbox.len;
    if (passed_on < CREDIT_BATCH)
        return;
    channel_send_credit(s->id, passed_on);
    s->received -= passed_on;
}

void stream_close(struct stream *s, struct slice message)
{
    channel_send((struct frame){FRAME_CLOSE, 0, s->id, message});
    stream_free(s);
}

void stream_fail(struct stream *s, const struct err *e)
{
    AUTO_BUF struct buf message = {.max = FRAME_MAX_PAYLOAD};
    msg_put_err(&message, e);
    stream_close(s, buf_slice(&message));
}

void stream_join(struct stream *s, struct stream_group *group)
{
    s->group = group;
    TAILQ_INSERT_TAIL(group, s, in_group);
}

void stream_group_wake(struct stream_group *group)
{
    struct stream *s;
    TAILQ_FOREACH (s, group, in_group)
        stream_wake(s);
}

void stream_group_fail(struct stream_group *group, const struct err *e)
{
    while (!TAILQ_EMPTY(group))
        stream_fail(TAILQ_FIRST(group), e);
}
