/* link.h: a byte stream to the host, as frames in and a bounded queue of frames out. */
#pragma once

#include "guest/loop.h"
#include "wire/frame.h"

typedef void link_receiver(const struct frame *frame);

struct link {
    link_receiver *receive;
    /* The host has closed it, or else it has failed or broken the framing. From then on, what is
     * sent is thrown away. */
    void (*ended)(bool closed);
    ssize_t (*read)(struct link *l); /* link_read(), or something like it */
    struct watch socket;
    struct buf received, unsent;
    struct slice unread; /* of `received`, while its frames are handed out */
    size_t awaited;      /* how much of `unsent`, from its start, someone is waiting to see go */
    struct timer trim;
};

/* The three callbacks must be set. */
int link_open(struct link *l, int fd);
/* One large read onto the end of l->received. */
ssize_t link_read(struct link *l);
/* For a receiver: whether the next frame has begun to arrive, and is DATA of this stream. */
bool link_data_follows(const struct link *l, uint32_t stream);
/* Whether more DATA may be queued. Other frames always may. */
bool link_has_room(const struct link *l);
/* Whether so much is unsent that the host cannot be listening. */
bool link_is_jammed(const struct link *l);
/* Writes what the host takes now. */
void link_flush(struct link *l);
/* Gives the guest's spare memory back in a while, so that an idle box stays small. */
void link_trim_soon(struct link *l);
