/* home.h: HUTCH_HOME, the directory that holds one installation's state and sockets. */
#pragma once

#include "base/err.h"

#include <limits.h>

#define HOME_API_SOCKET "hutch.sock"
#define HOME_LAUNCHER_SOCKET "launcher.sock"
#define HOME_MANIFEST "manifest.yaml"
#define HOME_LOG "daemon.log"
/* The launcher and the daemon hold an exclusive flock on it for as long as either runs. */
#define HOME_LOCK "daemon.lock"

struct home {
    int fd;
    char path[PATH_MAX]; /* absolute, without links */
};

/* Opens path or, if that is NULL, the caller's home: $HUTCH_HOME or the default. Makes it if it is
 * missing, and refuses one that another user owns or could write to. */
int home_open(const char *path, struct home *out, struct err *e);
/* Opens HOME_MANIFEST, or leaves *fd alone if there is no such name. One that is there but cannot
 * be read is an error, since ignoring it would lift the ceiling. */
int home_open_manifest(const struct home *home, int *fd, struct err *e);
