/* scan.h: feeding a file to the guest, to fill a project or to have its changes found. */
#pragma once

#include "daemon/core/box.h"

struct scan {
    struct stream *stream;
    int fd; /* what is left to send; -1 after its end */
    uint64_t received, most;
};

#define SCAN_INIT ((struct scan){.fd = -1})

/* Takes fd, which may be negative with e set. */
int scan_open(struct scan *s, struct box *box, enum guest_op op, int fd, struct task *owner,
              struct err *e);
int scan_open_changes(struct scan *s, struct box *box, struct task *owner, struct err *e);
/* Sends what there is room for. */
int scan_feed(struct scan *s, struct err *e);
/* Counts what has arrived, and fails once that is more than the box can have held. */
int scan_count(struct scan *s, size_t len, struct err *e);
void scan_close(struct scan *s);
