/* meter.h: what the box uses, from its container's cgroup or else from /proc, and its process
 * limit.
 *
 * Outside gVisor that limit is polled. The cgroup cannot be written, and RLIMIT_NPROC would count
 * the processes of every pod on the node, since all have one uid. At the limit, commands may start
 * no more; at twice the limit they are killed. */
#pragma once

#include "base/buf.h"

enum { METER_INTERVAL_MS = 250 };

void meter_start(uint64_t most_pids);
/* For each METER_INTERVAL_MS. Returns whether there is news. */
bool meter_tick(void);
void meter_sample(void);
/* The usage fields of wire/launcher.h. */
void meter_put(struct buf *message);
