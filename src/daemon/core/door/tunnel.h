/* tunnel.h: one connection from outside to a port on a box's loopback, by way of the gate. */
#pragma once

#include "daemon/core/box.h"

/* The opener appends to `inward` and consumes `outward`. */
struct tunnel {
    struct buf inward, outward;
    bool inward_ends; /* set by the opener, for a half-close after those bytes */
    bool outward_ended;
    bool is_deaf; /* the box takes no more, so `inward` is dropped */

    struct box *box;
    uint16_t port;
    struct task *owner;
    struct listener listener;
    struct ticket ticket;
    int fd;
    struct watch readable, writable;
    bool is_finished;
};

/* Its owner is woken whenever a step may get further. */
struct tunnel *tunnel_open(struct box *box, uint16_t port, struct task *owner, struct err *e);
/* The same, for a port that has a route of its own, with its checks. */
struct tunnel *tunnel_open_unchecked(struct box *box, uint16_t port, struct task *owner,
                                     struct err *e);
/* 0 while it connects; then 1, having moved what it could; or -1. Call it after each change too. */
int tunnel_step(struct tunnel *t, struct err *e);
bool tunnel_has_room(const struct tunnel *t);
/* Takes a struct tunnel, or NULL. */
void tunnel_free(void *tunnel);
