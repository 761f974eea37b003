/* channel.h: the gate's end of a box's door, as wire/door.h describes it. Every byte that comes in
 * is hostile. A channel holds at most FRAME_WINDOW for each stream, and does a bounded amount of
 * work in each turn of the loop. */
#pragma once

#include "gate/stream.h"

enum channel_state { CHANNEL_GREETING, CHANNEL_OPEN, CHANNEL_CLOSED, CHANNEL_BROKEN };

/* Must answer the OPEN with stream_accept() or channel_answer(), or else return its fault. */
typedef const char *channel_opener(void *context, struct frame open);

/* Takes fd. Wakes owner when it is closed or broken, and calls opener with the owner's context. */
struct channel *channel_open(int fd, bool fresh, struct task *owner, channel_opener *opener);
enum channel_state channel_state(const struct channel *channel);
/* Whether another box is connected to this one. Its owner is woken when that changes. */
bool channel_has_links(const struct channel *channel);
/* What the guest did wrong, once it is broken. */
const char *channel_fault(const struct channel *channel);
/* Closes a stream that the guest has just opened. */
void channel_answer(struct channel *channel, uint32_t id, struct slice fields);
/* It closes once what the guest has sent so far has been heard. */
void channel_hang_up(struct channel *channel);
/* As when it closes, streams that are left see a reset unless the guest had finished them. */
void channel_free(struct channel *channel);

/* The rest is for streams. */

/* Gives the stream a number unless it has one. Fails unless `spare` more could be opened. */
bool channel_add(struct channel *channel, struct stream *stream, size_t spare);
/* Its frames are ignored from now on, and its `channel` is NULL. */
void channel_remove(struct stream *stream);
/* Queues a frame, to be sent with the others of this turn. */
void channel_send(struct channel *channel, struct frame frame);
/* Whether DATA may be queued now. If not, the stream's owner is woken when its turn comes. */
bool channel_has_room(struct stream *stream);
/* Only when there is room: DATA that is read straight into the queue, as in frame_reserve(). */
uint8_t *channel_reserve(struct channel *channel, size_t most);
void channel_commit(struct channel *channel, uint32_t id, size_t len);
/* Likewise, one frame of DATA from a pipe, which loses exactly that many bytes. */
void channel_send_piped(struct channel *channel, uint32_t id, int pipe_fd, size_t len);
