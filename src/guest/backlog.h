/* backlog.h: what a program has been sent and its socket has not taken. All backlogs share one
 * budget, so that programs which do not read cannot run the guest out of memory. */
#pragma once

#include "base/buf.h"
#include "guest/loop.h"

struct backlog {
    struct buf bytes;
    loop_callback *evict; /* must drop it */
    void *owner;
    TAILQ_ENTRY(backlog) link;
};

/* False at its own ceiling. Over the budget, evicts those that have not moved for longest. */
bool backlog_append(struct backlog *b, struct slice bytes);
/* Writes what the socket takes now. False if that has failed. */
bool backlog_flush(struct backlog *b, int fd);
void backlog_drop(struct backlog *b);
