/* origin.h: what a starting box takes from the past, and the record that it leaves for the future.
 */
#pragma once

#include "launcher/launch.h"

/* The keeper's first step: settles the launch's image and grants, and prepares its layer. For a box
 * that starts again, it then ends the processes that the box still has and takes the lock on its
 * directory; after a failure they run on. */
int origin_resolve(struct launch *launch, struct err *e);
