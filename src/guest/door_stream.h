/* door_stream.h: the door's channel, its epochs and its streams. A stream lives inside its owner,
 * which must leave or close it before it is freed. */
#pragma once

#include "guest/bulk.h"
#include "guest/socket_owner.h"

struct door_stream_ops {
    /* Any frame but OPEN. A denial has been given to its command, and after CLOSE the stream has
     * been left. */
    void (*receive)(void *owner, const struct frame *frame);
    /* Optional: a bulk_taker. */
    size_t (*take_piped)(void *owner, const struct piped_data *data);
    /* The gate has gone, or has not answered in time. The stream has been left. */
    void (*lost)(void *owner);
};

struct door_stream {
    const struct door_stream_ops *ops;
    void *owner;
    struct socket_name asker; /* to blame for denials */

    /* The rest is door_stream.c's own. */
    uint32_t id; /* 0 while the gate does not know of it */
    bool is_listed;
    uint8_t op;
    struct buf request; /* until it is answered */
    struct timer patience;
    TAILQ_ENTRY(door_stream) in_all;
    LIST_ENTRY(door_stream) in_bucket;
};

/* serve gets each OPEN of the gate's. */
void door_streams_init(int fd, link_receiver *serve);
struct link *door_link(void);
void door_send(uint32_t id, enum frame_type type, struct slice payload);
/* CLOSE {RESET}. */
void door_send_reset(uint32_t id);

/* Opens a stream for HOST and, unless it is 0, PORT. Even a failure is reported later. */
void door_stream_ask(struct door_stream *s, uint8_t op, const char *host, uint16_t port);
/* Takes up a stream that the gate has opened. */
void door_stream_adopt(struct door_stream *s, uint32_t id);
/* Forgets it without a word. These two may be repeated. */
void door_stream_leave(struct door_stream *s);
void door_stream_reset(struct door_stream *s);
/* The gate is another box's: resets every connection, and says no more until a HELLO. */
void door_streams_disown(void);
