/* canary.h: the drill's server on loopback, for TCP and UDP. What it has heard is the evidence, so
 * no verdict on the door rests on a box's word. It lasts as long as the process.
 *
 * It answers an HTTP request with that request's head. One for a path with CANARY_HOLD gets no
 * answer; when its connection ends, the canary hears "closed " and the request again. */
#pragma once

#include "base/err.h"

#include <stddef.h>
#include <stdint.h>

#define CANARY_HOLD "/open/hold/"

/* A port of 0 is replaced by a free one. */
int canary_start(uint16_t *port, struct err *e);
/* Takes a free port of loopback and does not listen on it, so that nobody else does. */
int canary_reserve_port(uint16_t *port, struct err *e);
/* How often it has heard this text. */
size_t canary_count(const char *text);
/* Whether it hears the text within some seconds, or has already. */
bool canary_await(const char *text);
