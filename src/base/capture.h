/* capture.h: the head and the tail of an output of any length, in bounded memory. */
#pragma once

#include "base/buf.h"

enum { CAPTURE_HALF = 512 * 1024 };

/* Start one zeroed. */
struct capture {
    struct buf head, tail;
    uint64_t dropped; /* bytes that are in neither */
};

void capture_add(struct capture *c, struct slice bytes);
void capture_free(struct capture *c);
