/* chores.h: the daemon's requests that take long or wait for locks. Each gets a worker, which
 * answers on the link. */
#pragma once

#include "launcher/host.h"

/* LAUNCHER_DESTROY, LIST, SNAPSHOT, FORGET or SNAPSHOTS. */
int chores_start(const struct host *host, struct slice request, int link_fd, struct err *e);
