/* destroy.h: removing all that a box has on the host, however far its start came. */
#pragma once

#include "launcher/host.h"

/* Blocks. A box that does not exist is no failure; after a failure it can be tried again. */
int destroy(const struct host *host, const char *id, struct err *e);
