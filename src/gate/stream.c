#include "gate/stream.h"

#include "base/mem.h"
#include "gate/channel.h"
#include "wire/msg.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FAREWELL = 4096 };

static void send_frame(struct stream *s, enum frame_type type, struct slice payload)
{
    if (s->channel)
        channel_send(s->channel, (struct frame){type, 0, s->id, payload});
}

static void give_credit(struct stream *s, size_t amount)
{
    s->owed += amount;
    if (s->owed < FRAME_WINDOW / 4 || s->got_eof)
        return;
    uint32_t big_endian = htobe32((uint32_t)s->owed);
    send_frame(s, FRAME_CREDIT, slice_of(&big_endian, sizeof big_endian));
    s->receive_credit += s->owed;
    s->owed = 0;
}

void stream_consume(struct stream *s, size_t len)
{
    buf_consume(&s->inbox, len);
    give_credit(s, len);
}

void stream_reply(struct stream *s, struct slice fields)
{
    send_frame(s, FRAME_REPLY, fields);
}

void stream_end(struct stream *s, bool reset)
{
    s->was_reset = reset;
    if (reset)
        buf_free(&s->inbox);
    channel_remove(s);
    task_wake(s->owner);
}

static const char *hear_data(struct stream *s, struct slice bytes)
{
    if (frame_cost(bytes.len) > s->receive_credit)
        return "the guest sent more than it was allowed to";
    s->receive_credit -= frame_cost(bytes.len);
    size_t taken = s->shortcut && s->inbox.len == 0 ? s->shortcut(s->owner->context, bytes) : 0;
    /* The inbox keeps no frames, so their fixed cost can go back at once. */
    give_credit(s, frame_cost(taken));
    if (taken < bytes.len) {
        buf_append(&s->inbox, bytes.ptr + taken, bytes.len - taken);
        task_wake(s->owner);
    }
    return NULL;
}

static const char *hear_credit(struct stream *s, struct slice payload)
{
    uint64_t amount = 0;
    slice_take_uint(&payload, 4, &amount);
    if (amount == 0 || amount > FRAME_WINDOW - s->send_credit)
        return "the guest gave back credit that it never had";
    s->send_credit += amount;
    if (s->awaits_credit)
        task_wake(s->owner);
    s->awaits_credit = false;
    return NULL;
}

static void hear_close(struct stream *s, struct slice fields)
{
    if (s->id % 2 == 0)
        buf_append(&s->farewell, fields.ptr, fields.len);
    s->got_eof = true;
    stream_end(s, msg_get_u64(fields, DF_RESET, 0));
}

const char *stream_hear(struct stream *s, struct frame frame)
{
    bool may_send = s->is_agreed && !s->got_eof;
    if (frame.type == FRAME_DATA && may_send)
        return hear_data(s, frame.payload);
    if (frame.type == FRAME_CREDIT)
        return hear_credit(s, frame.payload);
    if (frame.type == FRAME_EOF && may_send)
        s->got_eof = true;
    else if (frame.type == FRAME_REPLY && !s->is_agreed)
        s->is_agreed = true;
    else if (frame.type == FRAME_CLOSE)
        hear_close(s, frame.payload);
    else
        return "the guest sent a frame out of turn";
    if (s->channel && s->got_eof && s->sent_eof)
        channel_remove(s);
    task_wake(s->owner);
    return NULL;
}

static ssize_t stream_read(struct flow *flow, uint8_t *out, size_t size)
{
    struct stream *s = stream_of(flow);
    if (s->was_reset)
        return FLOW_FAILED;
    if (s->inbox.len == 0)
        return s->got_eof ? 0 : FLOW_WAIT;
    size_t len = min_u64(size, s->inbox.len);
    memcpy(out, s->inbox.data, len);
    stream_consume(s, len);
    return (ssize_t)len;
}

ssize_t stream_room(struct stream *s)
{
    if (!s->channel || s->sent_eof)
        return FLOW_FAILED;
    s->awaits_credit = s->send_credit <= frame_cost(0);
    if (s->awaits_credit || !channel_has_room(s))
        return FLOW_WAIT;
    return (ssize_t)min_u64(s->send_credit - frame_cost(0), FRAME_MAX_DATA);
}

static ssize_t stream_write(struct flow *flow, struct slice bytes)
{
    struct stream *s = stream_of(flow);
    ssize_t room = stream_room(s);
    if (room < 0)
        return room;
    bytes.len = min_u64(bytes.len, (size_t)room);
    if (bytes.len) {
        s->send_credit -= frame_cost(bytes.len);
        send_frame(s, FRAME_DATA, bytes);
    }
    return (ssize_t)bytes.len;
}

static int stream_finish(struct flow *flow)
{
    struct stream *s = stream_of(flow);
    if (!s->sent_eof)
        send_frame(s, FRAME_EOF, slice_str(""));
    s->sent_eof = true;
    if (s->channel && s->got_eof)
        channel_remove(s);
    return s->was_reset ? FLOW_FAILED : 0;
}

static void stream_close(struct flow *flow, bool reset)
{
    struct stream *s = stream_of(flow);
    if (s->channel) {
        AUTO_BUF struct buf fields = {.max = KIB(1)};
        if (reset)
            msg_put_u64(&fields, DF_RESET, 1);
        send_frame(s, FRAME_CLOSE, buf_slice(&fields));
        channel_remove(s);
    }
    buf_free(&s->inbox);
    buf_free(&s->farewell);
    free(s);
}

static const struct flow_ops STREAM_OPS = {stream_read, stream_write, stream_finish, stream_close};

struct stream *stream_of(struct flow *flow)
{
    return flow && flow->ops == &STREAM_OPS ? (struct stream *)flow : NULL;
}

static struct stream *stream_new(uint32_t id, struct task *owner)
{
    struct stream *s = mem_zalloc(sizeof *s);
    *s = (struct stream){
        .flow.ops = &STREAM_OPS,
        .owner = owner,
        .inbox.max = FRAME_WINDOW,
        .farewell.max = MAX_FAREWELL,
        .id = id,
        .send_credit = FRAME_WINDOW,
        .receive_credit = FRAME_WINDOW,
    };
    return s;
}

struct stream *stream_accept(struct channel *channel, uint32_t id, struct task *owner)
{
    struct stream *s = stream_new(id, owner);
    s->was_reset = !channel_add(channel, s, 0);
    s->is_agreed = true;
    stream_reply(s, slice_str(""));
    return s;
}

struct stream *stream_open(struct channel *channel, enum door_op op, struct slice fields,
                           struct task *owner)
{
    struct stream *s = stream_new(0, owner);
    s->is_link = op == DOOR_INBOUND;
    /* Links must leave room for the next DOOR_FORWARDS. */
    s->was_reset = !channel_add(channel, s, op == DOOR_INBOUND);
    if (s->channel)
        channel_send(channel, (struct frame){FRAME_OPEN, (uint8_t)op, s->id, fields});
    return s;
}
