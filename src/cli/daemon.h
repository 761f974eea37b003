/* daemon.h: reaching the caller's daemon, and starting it on demand. */
#pragma once

#include "base/home.h"
#include "json/json.h"

/* The daemon was not there, or went away before it had answered. Trying again may help. */
extern const struct err_kind ERR_DAEMON_LOST;

/* The caller's HUTCH_HOME. Its first call, which opens it, must precede any thread. */
const struct home *daemon_home(struct err *e);
/* A connection to the API socket. If nothing listens: a new daemon's, or ERR_DAEMON_LOST. */
int daemon_connect(bool may_start, struct err *e);
/* A connection to the launcher of a daemon that runs, on which to offer files and commands. */
int daemon_connect_launcher(struct err *e);
/* The handle, as a string, that answers an offer. fd is -1 if that could not be sent. */
json_t *daemon_take_handle(int fd, struct err *e);
/* While the returned descriptor is open, no other client starts a daemon. */
int daemon_lock_starting(struct err *e);
/* Returns once neither launcher nor daemon runs. The caller holds the lock above. */
int daemon_await_exit(struct err *e);
