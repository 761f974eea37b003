/* parcel.h: one large message with its descriptors, over a Unix stream socket. It starts with
 * headers that each carry some of the descriptors and a 4-byte length, 0 in all but the last. */
#pragma once

#include "base/buf.h"

enum { PARCEL_MAX_FDS = 8, PARCEL_MAX_SIZE = 2 * 1024 * 1024 };

/* Start one as PARCEL_INIT. It owns its descriptors. */
struct parcel {
    struct buf message;
    int fds[PARCEL_MAX_FDS];
    size_t fd_count;
    size_t expected; /* while receiving */
};

#define PARCEL_INIT ((struct parcel){.message.max = PARCEL_MAX_SIZE})
#define AUTO_PARCEL __attribute__((cleanup(parcel_free)))

/* Takes fd over. A negative one is a failure, so that the call can wrap whatever made it. */
int parcel_add_fd(struct parcel *p, int fd);
/* Sends as much as an empty socket is sure to take. The caller writes *rest after it. */
int parcel_send(int socket_fd, const struct parcel *p, struct slice *rest);
/* 1 when it is whole, 0 if the socket would block, -1 if the peer left or broke the format. */
int parcel_receive(int socket_fd, struct parcel *p);
/* Leaves an empty parcel. */
void parcel_free(struct parcel *p);
