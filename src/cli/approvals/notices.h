/* notices.h: a line on the terminal for each request that a box makes while someone watches it. A
 * box can hide or imitate one, so a notice only says where to look. */
#pragma once

#include "cli/feed.h"

/* Blocks until the box has ended or the daemon is gone for good, so it needs a thread of its own.
 */
void notices_run(const struct feed *feed);
