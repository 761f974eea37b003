/* launcher.h: finding and starting hutch-launcher, which starts the daemon. It gets nothing of the
 * caller's environment but the few variables that wire/launcher.h lists. */
#pragma once

#include "base/home.h"

/* Its real path. */
int launcher_find(char path[PATH_MAX], struct err *e);
/* Starts it in a session of its own, and returns when the API socket may be used. */
int launcher_start(const struct home *home, struct err *e);
/* Replaces this process. Returns only if that fails. */
int launcher_exec(const struct home *home, int listeners_fd, struct err *e);
