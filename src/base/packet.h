/* packet.h: Unix sockets, and SOCK_SEQPACKET messages that carry descriptors.
 * Failures return -1 and set errno. Every descriptor made here is close-on-exec. */
#pragma once

#include "base/buf.h"

#include <sys/socket.h>
#include <sys/types.h>

enum { PACKET_MAX_FDS = 4 };

struct packet_fds {
    int fd[PACKET_MAX_FDS];
    size_t count;
};

/* Sockets are named by directory and name, so that the path's length does not matter. */
int socket_listen(int dir_fd, const char *name, int type); /* replaces the name; mode 0600 */
int socket_connect(int dir_fd, const char *name, int type);
int socket_peer(int socket_fd, struct ucred *out);

/* fds may be NULL. The sender keeps its own copies. */
int packet_send(int socket_fd, struct slice bytes, const struct packet_fds *fds);
/* The same on a stream socket, which may take only some bytes: returns how many. */
ssize_t packet_send_some(int socket_fd, struct slice bytes, const struct packet_fds *fds);
/* Replaces the contents of out, and returns their length: 0 when the peer has gone. A message
 * beyond out's ceiling is EMSGSIZE. The caller owns what arrives in fds, which may be NULL. */
ssize_t packet_receive(int socket_fd, struct buf *out, struct packet_fds *fds);
void packet_fds_close(struct packet_fds *fds);
#define AUTO_FDS __attribute__((cleanup(packet_fds_close)))
