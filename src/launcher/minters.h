/* minters.h: the launcher's side of host commands. It never reads one: it forks a minter for the
 * owner's client to talk to, and passes the daemon's requests on by their handle. */
#pragma once

#include "launcher/host.h"

int minters_start(const struct host *host, int link_fd, struct err *e);
/* LAUNCHER_MINT or LAUNCHER_RETIRE. The minter answers on the link. */
int minters_forward(const struct host *host, struct slice request, int link_fd, struct err *e);
/* Removes the sockets of those that were killed. */
void minters_sweep(const struct host *host);
