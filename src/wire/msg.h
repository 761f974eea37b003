/* msg.h: the typed messages that our programs exchange. A message is a run of fields, each a
 * one-byte tag, a four-byte length and the value. A tag may repeat, and unknown tags are ignored,
 * which is how a protocol grows. Readers are safe on any bytes. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

/* The same in every protocol: a message with MSG_ERROR_CODE reports a failure. */
enum { MSG_ERROR_CODE = 250, MSG_ERROR_CAUSE, MSG_ERROR_REMEDY };

/* Writers set m->overflowed when the field does not fit. */
void msg_put(struct buf *m, uint8_t tag, struct slice value);
void msg_put_str(struct buf *m, uint8_t tag, const char *value);
void msg_put_u64(struct buf *m, uint8_t tag, uint64_t value);
void msg_put_err(struct buf *m, const struct err *e);

/* Whether m is whole fields and nothing else. */
bool msg_is_valid(struct slice m);
/* Takes the next value with this tag from *m: call it in a loop for a repeated field. */
bool msg_next(struct slice *m, uint8_t tag, struct slice *value);
bool msg_has(struct slice m, uint8_t tag);
/* The first value with this tag; empty if there is none. */
struct slice msg_get(struct slice m, uint8_t tag);
uint64_t msg_get_u64(struct slice m, uint8_t tag, uint64_t fallback);
/* Fails if the field is missing, holds a NUL or does not fit. */
bool msg_get_str(struct slice m, uint8_t tag, char *out, size_t size);
/* Returns -1 and fills e if m reports a failure, otherwise 0. */
int msg_get_err(struct slice m, struct err *e);
