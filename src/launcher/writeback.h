/* writeback.h: writing the pool's new data out early. A snapshot must first write out all that its
 * box has not synced, which the kernel would leave for half a minute. */
#pragma once

#include "launcher/host.h"

enum { WRITEBACK_CHECK_MS = 200 };

/* For the launcher's loop: starts a worker if that is worth it. Never blocks. */
void writeback_check(const struct host *host);
