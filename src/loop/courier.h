/* courier.h: JSON messages in order over a Unix stream socket, each with at most one descriptor.
 * A message is a 4-byte length, a byte that tells whether a descriptor comes with it, and JSON. */
#pragma once

#include "loop/loop.h"
#include "json/json.h"

/* Room for a box's largest grants, even if JSON escapes every byte of its secrets. */
enum { COURIER_MAX_MESSAGE = 16 * 1024 * 1024 };

struct courier;

/* Takes fd. Wakes owner when a message can be received, and when the peer has gone. */
struct courier *courier_open(int fd, struct task *owner);
/* Queues message, which it takes, with a copy of fd unless that is -1. Fails, and sends nothing,
 * if the message is too large or fd cannot be copied. A peer that has gone is no failure. */
int courier_send(struct courier *c, json_t *message, int fd, struct err *e);
/* The bytes that the peer has not taken yet. */
size_t courier_backlog(const struct courier *c);
/* 1 with a message and a descriptor or -1, both the caller's; 0 if there is none yet; -1 once the
 * peer has gone or sent something else. fd may be NULL. Call it until it no longer returns 1. */
int courier_receive(struct courier *c, json_t **message, int *fd);
/* Accepts NULL. */
void courier_free(struct courier *c);
