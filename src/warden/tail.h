/* tail.h: the last of what a sandbox has printed, which is hostile. */
#pragma once

#include "base/buf.h"

/* Keeps the end of what a descriptor that does not block has now. Returns how much it read. */
size_t tail_read(int fd);
void tail_add(struct slice bytes);
void tail_clear(void);
/* Appends at most `most` bytes of printable ASCII, on one line. */
void tail_quote(struct buf *out, size_t most);
