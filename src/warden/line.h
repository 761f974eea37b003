/* line.h: the warden's end of wire/steward.h. The other end may be silent, or say anything. */
#pragma once

#include "warden/sandbox.h"
#include "wire/steward.h"

enum { LINE_MAX_ANSWER = 16 * 1024 };

/* Makes a new channel, and with it s->steward_fd. */
int line_open(struct sandbox *s, struct err *e);
/* Between exchanges: moves what has been printed on the channel to tail.h. */
void line_drain(void);
/* Returns 1 with an answer, which may be an error and is valid until the next call; 0 and an error
 * if none comes within `patience` milliseconds; -1 if the sandbox has ended. */
int line_exchange(struct sandbox *s, enum steward_op op, struct slice request, int64_t patience,
                  struct slice *answer, struct err *e);
/* The same, but returns 0 for a good answer and otherwise -1. `answer` may be NULL. */
int line_ask(struct sandbox *s, enum steward_op op, struct slice request, int64_t patience,
             struct slice *answer, struct err *e);
