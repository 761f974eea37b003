/* disk_poll.h: a disk limit where the file system has none to offer. The box's files are measured,
 * and while they are over the limit its processes may not write to files. If they grow on
 * regardless, the processes are killed. A fast writer overshoots by what it can write between
 * two checks. */
#pragma once

#include "launcher/sandbox.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct disk_poll {
    int layer_fd;
    pid_t guest;             /* or the warden */
    struct sandbox *sandbox; /* or NULL */
    uint64_t limit, used;
    uint64_t host_free; /* when `used` was measured */
    int64_t measured_at, measuring_took;
    bool blocked;
    uint64_t kill_above; /* 0 until measured while blocked */
    uint64_t end_above;  /* likewise: where a sandbox that has not obeyed is ended */
};

void disk_poll_init(struct disk_poll *p, int layer_fd, pid_t guest, struct sandbox *sandbox,
                    uint64_t limit);
/* Returns whether the box is over its limit. After a command, a block is reviewed at once. */
bool disk_poll_check(struct disk_poll *p, bool after_command);
/* Milliseconds until a fast writer could reach the limit. */
uint64_t disk_poll_interval(const struct disk_poll *p);
