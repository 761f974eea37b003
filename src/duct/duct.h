/* duct.h: the lanes of wire/lanes.h over one TLS connection after another, for both ends of the
 * line to a pod. The guest's two channels are relayed to sockets; the third lane has frames.
 *
 * The owner's step calls duct_receive(), deals with the frames, and ends with duct_send(). Either
 * fails when it drops the connection: with ERR_GUEST if the peer broke a rule, else with ERR_IO. */
#pragma once

#include "duct/tls.h"
#include "wire/frame.h"
#include "wire/lanes.h"

enum {
    DUCT_CHANNELS = 2,
    DUCT_BEAT_MS = 5000,     /* each side speaks this often */
    DUCT_SILENCE_MS = 16000, /* and drops a connection that has been silent for this long */
};

struct duct {
    struct lanes lanes;
    struct task *owner;
    struct task beat;
    bool beat_is_due;
    struct tls *tls; /* NULL between connections */
    struct buf received, unsent;
    int64_t heard_at;
    size_t frame_size; /* of the last that duct_next() gave out */
    struct duct_tap {
        int fd;
        struct watch readable, writable;
    } taps[DUCT_CHANNELS];
};

void duct_init(struct duct *d, bool dials, struct task *owner);
/* Takes a connection whose handshake is done, in place of any other. */
void duct_attach(struct duct *d, struct tls **tls);
/* Takes the stream socket that a lane is relayed to from now on. */
void duct_tap(struct duct *d, size_t lane, int fd);
/* Whether there is a connection, and the peer has greeted on it. */
bool duct_is_up(const struct duct *d);

int duct_receive(struct duct *d, struct err *e);
/* 1 with the next frame, which lasts until the next call; 0 if there is none yet; -1 for garbage.
 * Call it until it no longer returns 1. */
int duct_next(struct duct *d, struct frame *out);
/* Whether another DATA frame should be queued now. If not, the owner is woken when it should. */
bool duct_has_room(const struct duct *d);
/* Fails only if the peer has long taken nothing. */
bool duct_put(struct duct *d, struct frame frame);
/* Whether all frames have gone to the socket. */
bool duct_is_flushed(const struct duct *d);
int duct_send(struct duct *d, struct err *e);
/* May be repeated. */
void duct_close(struct duct *d);
