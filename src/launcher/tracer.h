/* tracer.h: freezing a box that has no cgroup. A child of the keeper holds every thread in a ptrace
 * stop, and the kernel lets them all go when it dies. SIGSTOP would not do: a timer that sends
 * SIGCONT undoes it, shells take it for job control, and resuming would wake what was stopped
 * before. */
#pragma once

#include <sys/types.h>

/* Returns a descriptor that gives one byte once all have stopped, or closes if they cannot be. */
int tracer_start(pid_t guest, pid_t *tracer);
