/* server.h: HTTP/1.1 connections: on the Unix socket, over TCP, and those that the gate passes on.
 */
#pragma once

#include "daemon/api/exchange.h"

#include <sys/types.h>

/* In accept.c. `owner` is the only user who is served on the Unix socket. */
void server_start(int listen_fd, uid_t owner);

/* These take fd. */
void server_serve_local(int fd, bool is_owner);
void server_serve_tcp(int fd, const struct port *port);
void server_serve_box(struct box *box, int fd);

/* Whether a request is being served. The bell is rung when that changes. */
bool server_is_busy(void);
extern struct bell server_activity;
