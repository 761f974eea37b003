/* stream.h: the guest's side of wire/frame.h's streams. Whatever happens to a stream only wakes it;
 * woken streams then take turns, one step each, for as long as the channel has room. */
#pragma once

#include "base/err.h"
#include "wire/frame.h"

#include <sys/queue.h>

struct stream;
TAILQ_HEAD(stream_group, stream);

struct stream_ops {
    /* Sends at most one DATA frame, and wakes the stream again if there is more. */
    void (*step)(struct stream *s);
    /* Optional. Called however the stream ends, after it has left its group; `state` is then
     * passed to free(). */
    void (*drop)(struct stream *s);
};

struct stream {
    uint32_t id;
    uint8_t op;
    const struct stream_ops *ops;
    void *state;
    struct buf inbox; /* the host's DATA */
    bool inbox_ended;
    size_t credit;   /* what we may still send */
    size_t received; /* the host's credit that we have not given back */
    bool awake;
    struct stream_group *group;
    TAILQ_ENTRY(stream) in_all, in_awake, in_group;
};

/* Sets ops and state, and leaves closing to the first step. On failure it sets neither. */
typedef int stream_opener(struct stream *s, struct slice request, struct err *e);

/* opener is NULL for an unknown operation. */
void streams_open(const struct frame *frame, stream_opener *opener);
/* Takes DATA, EOF, CREDIT or CANCEL. */
void streams_receive(const struct frame *frame);
/* Ends every stream without a word, for a new epoch. */
void streams_forget(void);
/* Runs steps and flushes the channel. Returns whether more steps could run at once. */
bool streams_pump(void);

void stream_wake(struct stream *s);
void stream_reply(struct stream *s, struct slice message);
/* The most that one DATA frame may carry now. */
size_t stream_room(const struct stream *s);
void stream_send(struct stream *s, uint8_t lane, struct slice data);
/* Drops the start of the inbox, and gives the host its credit back. */
void stream_consume(struct stream *s, size_t len);
/* These free the stream. */
void stream_close(struct stream *s, struct slice message);
void stream_fail(struct stream *s, const struct err *e);

/* A stream is in at most one group, which it leaves when it ends. */
void stream_join(struct stream *s, struct stream_group *group);
void stream_group_wake(struct stream_group *group);
void stream_group_fail(struct stream_group *group, const struct err *e);
