/* flow.h: a byte stream in both directions that never blocks: a connection of a box, a socket, or
 * TLS over either. After FLOW_WAIT, its owner is woken when the same call may get further; a flow
 * that nobody waits on does not keep waking it. */
#pragma once

#include "base/buf.h"
#include "loop/loop.h"

#include <sys/types.h>

enum { FLOW_WAIT = -1, FLOW_FAILED = -2 };

struct flow {
    const struct flow_ops *ops;
};

struct flow_ops {
    /* How many bytes, or 0 at the peer's half-close. */
    ssize_t (*read)(struct flow *flow, uint8_t *out, size_t size);
    /* How many were taken, at least 1. Those need no further call to be sent. After FLOW_WAIT the
     * next call must start with the same bytes, though they may have moved. */
    ssize_t (*write)(struct flow *flow, struct slice bytes);
    /* A half-close, after what was written. 0 when done; may be repeated. */
    int (*finish)(struct flow *flow);
    /* Frees it. What was written is still delivered, unless the peer is to see a reset. */
    void (*close)(struct flow *flow, bool reset);
};

/* Appends at most `most` bytes; FLOW_WAIT also if `into` is full, with no wake to follow. */
ssize_t flow_read_into(struct flow *flow, struct buf *into, size_t most);
/* Writes and consumes `from`. 0 once it is empty, FLOW_WAIT or FLOW_FAILED. */
int flow_flush(struct flow *flow, struct buf *from);
/* Clears the pointer. Accepts NULL. */
void flow_close(struct flow **flow, bool reset);
