/* backstop.h: a kill does not depend on the guest, which the box's own processes can starve. */
#pragma once

#include "daemon/core/box.h"

/* Until the guest has closed `request`, or the box is gone, now and then has the tier kill all that
 * descends from tree_pid, a pid in the box. It looks after itself. */
void backstop_kill(struct box *box, const struct stream *request, uint64_t tree_pid);
