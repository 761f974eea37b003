/* channel.h: the host's side of the guest protocol. Every byte from the guest is hostile: all that
 * it sends is bounded by what was asked of it, and any breach of the rules fails the channel. */
#pragma once

#include "base/err.h"
#include "loop/loop.h"
#include "wire/frame.h"
#include "wire/guest.h"
#include "wire/msg.h"

enum channel_state {
    CHANNEL_GREETING,
    CHANNEL_OPEN,
    CHANNEL_CLOSED, /* the guest hung up */
    CHANNEL_BROKEN, /* the guest broke the rules */
};

struct channel;

/* Takes fd and starts a new epoch. Wakes owner when the state changes, and when a stream opens or
 * closes. */
struct channel *channel_open(int fd, struct slice settings, struct task *owner);
enum channel_state channel_state(const struct channel *channel);
/* The guest's HELLO, if that has a GF_KEEP. */
struct slice channel_greeting(const struct channel *channel);
/* What the guest did, once it has hung up or broken the rules. */
const char *channel_fault(const struct channel *channel);
bool channel_has_stream(const struct channel *channel, uint32_t id);
/* When it last had a stream, on the steady clock; 0 if it never has; INT64_MAX if it has one now.
 */
int64_t channel_used_at(const struct channel *channel);
bool channel_must_thaw(const struct channel *channel);
/* Its streams are lost. Accepts NULL. */
void channel_free(struct channel *channel);

/* One operation. The opener reads these members and changes none. */
struct stream {
    bool replied, closed;
    bool lost; /* closed by the channel's end, not by the guest */
    struct buf reply, result;
    bool thaws;      /* set by box_open_thawed() */
    struct buf sent; /* a copy of the DATA that is sent, if the opener gives it a ceiling */

    struct channel *channel;
    struct task *owner; /* NULL once released */
    LIST_ENTRY(stream) link;
    uint32_t id;
    struct buf inbox; /* DATA frames */
    size_t send_credit, receive_credit, owed;
};

/* Wakes owner whenever something arrives, or there is room to send. */
struct stream *stream_open(struct channel *channel, enum guest_op op, struct slice fields,
                           struct task *owner, struct err *e);
/* The oldest DATA that has not been popped; valid until the loop runs again. */
bool stream_peek(const struct stream *s, struct frame *data);
void stream_pop(struct stream *s);
/* Whether FRAME_MAX_DATA more bytes can be sent now. */
bool stream_has_room(const struct stream *s);
void stream_send(struct stream *s, struct slice bytes);
void stream_send_eof(struct stream *s);
/* Sends and consumes as much of bytes as there is room for, and after the last of them EOF. */
void stream_feed(struct stream *s, struct buf *bytes, bool *sent_eof);
/* 0 while it is open or DATA waits; then 1, or -1 with the guest's error. */
int stream_outcome(const struct stream *s, struct err *e);
/* Cancels it if it is still open, and clears the pointer. Accepts NULL. */
void stream_release(struct stream **s);
