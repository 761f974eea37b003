/* ring.h: the latest bytes of an endless stream, addressed by their offset in it. Its memory is
 * mapped apart from the heap, and forked children do not get it. Start one zeroed. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

struct ring {
    uint8_t *data;
    size_t size;
    uint64_t start, end; /* the offsets that are kept */
};

/* The memory of all rings together. */
uint64_t rings_total_size(void);

/* Keeps the newest bytes that fit; a size of 0 frees the ring. Changes nothing on failure. */
bool ring_resize(struct ring *r, size_t size);
/* These two overwrite the oldest bytes. The ring's size is not 0. */
void ring_append(struct ring *r, struct slice bytes);
ssize_t ring_read_from(struct ring *r, int fd, size_t max);
/* At most max of the bytes from a kept offset on; fewer where the ring wraps. */
struct slice ring_peek(const struct ring *r, uint64_t offset, size_t max);
