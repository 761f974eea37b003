/* stream.h: one stream of a box's door, as a flow. Closing the flow frees the stream, which may
 * outlive its channel. */
#pragma once

#include "gate/flow.h"
#include "wire/door.h"
#include "wire/frame.h"

struct channel;

struct stream {
    struct flow flow;
    struct task *owner;
    bool is_agreed; /* its REPLY has passed */
    bool got_eof, sent_eof;
    bool was_reset;
    bool is_link;            /* from another box */
    struct channel *channel; /* NULL once it is over */
    struct buf inbox;        /* DATA that has not been read */
    struct buf farewell;     /* the guest's CLOSE, for a stream of ours */

    /* While the inbox is empty, DATA is offered here first. Returns how much it took. */
    size_t (*shortcut)(void *owners_context, struct slice bytes);

    uint32_t id;
    size_t send_credit, receive_credit, owed;
    bool awaits_credit, is_queued;
    LIST_ENTRY(stream) link;
    TAILQ_ENTRY(stream) turn;
};

/* Agrees to a stream that the guest has just opened. */
struct stream *stream_accept(struct channel *channel, uint32_t id, struct task *owner);
/* It is reset from the start if the guest has gone or has too many. */
struct stream *stream_open(struct channel *channel, enum door_op op, struct slice fields,
                           struct task *owner);
/* NULL if the flow is of another kind. */
struct stream *stream_of(struct flow *flow);

/* Drops that much of the inbox, and lets the guest send more. */
void stream_consume(struct stream *stream, size_t len);
/* How much one DATA frame may carry now, FLOW_WAIT or FLOW_FAILED. */
ssize_t stream_room(struct stream *stream);
/* Sends a further REPLY, unless the stream is over. */
void stream_reply(struct stream *stream, struct slice fields);

/* For the channel. Returns what was wrong with the frame, or NULL. */
const char *stream_hear(struct stream *stream, struct frame frame);
/* Takes it off the channel. Without a reset, its inbox can still be read. */
void stream_end(struct stream *stream, bool reset);
