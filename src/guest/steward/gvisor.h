/* gvisor.h: the box's processes, as a steward under gVisor sees them. proc_fd is its own /proc. */
#pragma once

#include "base/err.h"

#include <stdbool.h>
#include <stdint.h>

/* Kills the command whose supervisor has this pid in the box or, for 1, every command. */
void gvisor_kill_tree(int proc_fd, uint64_t pid_in_box);
/* Kills the process that holds the most memory, a command's if there is one, but never the guest.
 * Returns whether there was any. */
bool gvisor_kill_largest(int proc_fd, int guest);
/* Fails if a process holds something of the box's disk that has been deleted or, with `no_epoll`,
 * both an epoll and a TCP socket: gVisor does not show what is in an epoll. */
int gvisor_check_saveable(int proc_fd, bool no_epoll, struct err *e);

/* Where this gVisor needs mending, and the box's /etc allows. Sets errno. */
int gvisor_mend(void);
