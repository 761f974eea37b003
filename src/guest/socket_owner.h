/* socket_owner.h: which process holds a socket, from /proc. */
#pragma once

#include "guest/endpoint.h"

#include <sys/types.h>

/* A program's socket, as its peer knows it. */
struct socket_name {
    int type; /* SOCK_STREAM or SOCK_DGRAM; 0 for none */
    uint16_t port;
    union endpoint target; /* SOCK_STREAM only: where the program thinks it has connected */
};

/* 0 if the socket is closed, its holder hides, or the searches of this second have used up their
 * allowance. */
pid_t socket_owner(const struct socket_name *name);
/* Whether no process holds it any more. False if that cannot be told. */
bool socket_is_closed(const struct socket_name *name);
