/* socket.h: TCP sockets, and a connected one as a flow. */
#pragma once

#include "gate/flow.h"
#include "wire/address.h"

/* A socket that has begun to connect, or -1 with errno. */
int socket_dial(const struct address *address, uint16_t port);
/* Takes a socket that has connected. */
struct flow *socket_flow(int fd, struct task *owner);
/* Whether the flow is a socket with nothing round it, as the next calls need. */
bool socket_is_bare(const struct flow *flow);
void socket_set_owner(struct flow *flow, struct task *owner);
/* Like the flow's read, but what it returns will be read again. */
ssize_t socket_peek(struct flow *flow, uint8_t *out, size_t size);
/* Moves input to an empty pipe. After 0, only a read tells what there is. */
size_t socket_splice(struct flow *flow, int pipe_fd, size_t size);

/* Whether packets to that address would stay on this machine; true if there is no telling. */
bool socket_is_local(const struct address *address);
