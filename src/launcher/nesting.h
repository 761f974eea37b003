/* nesting.h: how many namespaces a box with `nesting` may hold. They count against the host's own
 * limits, so without a bound one box could use up what every other needs in order to start. */
#pragma once

#include "base/err.h"

#include <stdint.h>

/* Only from inside the box's user namespace, with its capabilities. `proc_fd` is the host's /proc,
 * since the box's own is read-only here. `pids` is the box's limit. */
int nesting_bound(int proc_fd, uint64_t pids, struct err *e);
