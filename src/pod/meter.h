/* meter.h: what the box uses, from its container's cgroup or else from /proc, and its process
 * limit.
 *
 * Outside gVisor that limit is polled. The cgroup cannot be written, and RLIMIT_NPROC would count
 * the processes of every pod on the node, since all have one uid. At the limit, commands may start
 * no more; at twice the limit they are killed. */
#pragma once

#include "base/buf.h"

void meter_start(uint64_t most_pids);
/* Returns whether there is news. `stirred` says whether the guest has been asked for anything since
 * the last tick. */
bool meter_tick(bool stirred);
/* Until the next tick: longer while the box has nothing running, since most pods are idle. */
int64_t meter_interval(bool stirred);
void meter_sample(void);
/* The usage fields of wire/launcher.h. */
void meter_put(struct buf *message);
