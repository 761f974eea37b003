/* copy.h: moving a file, or a directory's contents, between two places in bounded memory. On the
 * host no link is followed below the destination's parent, and a file appears whole or not at all.
 */
#pragma once

#include "cli/place.h"

/* `from` has been examined, and `to` is the copy's own path, not the directory to put it in. Starts
 * again after a change of daemon, unless bytes have passed through stdin or stdout. */
int copy_run(const struct place *from, const struct place *to, struct err *e);
