/* cluster.h: the hutch-cluster process, which is the launcher's child and does not outlive it. */
#pragma once

#include "launcher/host.h"

/* Ends the one that there is, and starts another on this link. */
int cluster_start(const struct host *host, struct slice request, int link_fd, struct err *e);
void cluster_note_exit(pid_t pid, int status);
/* Its link must have been closed: it gets a moment to leave by itself. */
void cluster_stop(void);
