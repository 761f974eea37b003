/* serve.h: the launcher's loop. It trusts the daemon with nothing but boxes within their rules,
 * and hands all slow work to processes of its own. */
#pragma once

#include "launcher/host.h"

#include <signal.h>

struct daemon_link {
    pid_t pid;
    int fd;
    int clients_fd; /* listens on HOME_LAUNCHER_SOCKET */
};

/* The signals that must be blocked from the start. */
sigset_t serve_signals(void);
/* Runs until the daemon has gone, and returns its exit status as a shell would. */
int serve(struct host *host, const struct daemon_link *daemon, struct err *e);
/* Sends an error, or an empty success if e is NULL. */
void serve_answer(int link_fd, const struct err *e);
/* For a child: it keeps no socket or lock of the launcher's, so that it can outlive it. */
void serve_leave(const struct host *host, const int *own, size_t own_count);
