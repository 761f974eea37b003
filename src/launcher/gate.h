/* gate.h: starting the gate, which the daemon cannot give an id of its own. There is at most one.
 */
#pragma once

#include "launcher/host.h"

/* Ends the gate before. The link speaks JSON, so a failure is only logged, and closes it. */
void gate_start(const struct host *host, int link_fd);
/* For each child that has been reaped: its pid may now pass to another process. */
void gate_note_exit(pid_t pid, int status);
void gate_stop(void);
