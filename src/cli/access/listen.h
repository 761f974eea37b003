/* listen.h: listening sockets that the caller binds, with its own rights. */
#pragma once

#include "cli/args.h"
#include "wire/host.h"

/* `address` is PORT or HOST:PORT, where HOST is an address or localhost, and port 0 picks one.
 * is_loopback may be NULL. */
int listen_at(const char *address, struct host_text *bound, bool *is_loopback, struct err *e);
/* A socket on which each --listen is queued, as wire/listen.h describes. */
int listen_gather(const struct args *args, struct err *e);
