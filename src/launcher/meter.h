/* meter.h: what a box uses, and how often it has met its limits, as seen from outside. What can be
 * seen only from inside a sandbox is its steward's word. */
#pragma once

#include "launcher/disk_poll.h"
#include "launcher/sandbox.h"

#define METER_UNKNOWN UINT64_MAX

struct meter {
    const struct launch *launch;
    const struct started *box;
    struct sandbox *sandbox; /* or NULL */
    uint64_t inner_oom_kills;
    uint64_t cpu_ms_before; /* what starting a sandbox took */
    int counters_fd;        /* of the box's volume in the pool */
    struct disk_poll disk_poll;
    bool pids_full, disk_full;
    unsigned still_ticks; /* in a row, with no change; whoever expects one clears it */
    uint64_t memory_shown;
    struct {
        uint64_t memory, peak_memory, cpu_ms, pids, disk, oom_kills, pids_hits, disk_hits;
    } now;
};

/* Before the keeper is confined. */
int meter_init(struct meter *m, const struct launch *launch, const struct started *box,
               struct sandbox *sandbox, struct err *e);
/* For the end of a command. It is quick unless thorough, which is meant for a command that failed.
 */
void meter_sample(struct meter *m, bool thorough);
/* To be called each meter_interval() milliseconds. Returns whether anything has changed. */
bool meter_tick(struct meter *m);
int64_t meter_interval(const struct meter *m);
void meter_put(const struct meter *m, struct buf *message);
