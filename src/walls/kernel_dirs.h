/* kernel_dirs.h: a box's /dev, /proc and /sys. Only /proc is the kernel's own; the others hold what
 * is listed. Each is laid out in the working directory, a scratch file system, and then moved into
 * the box's root. Failures return -1 and set errno. */
#pragma once

#include "base/buf.h"

#include <sched.h>
#include <sys/types.h>

/* Whatever the caller has mounted here by then is shown in /sys. */
#define KERNEL_DIRS_CGROUPS "sys/fs/cgroup"
#define KERNEL_DIRS_MEMINFO "meminfo" /* the file behind the box's /proc/meminfo */

enum { KERNEL_DIRS_TTY_GID = 5 };

/* The options of /dev/shm, for a box with this much memory to spare. The caller frees them. */
char *kernel_dirs_shm_options(uint64_t memory);
/* tty_gid is -1 if the box has no such group. */
int kernel_dirs_dev(int root_fd, uint64_t memory, gid_t tty_gid);
int kernel_dirs_sys(int root_fd, const cpu_set_t *cpus);
/* Of the caller's PID namespace. Returns a descriptor that writes the box's /proc/meminfo. */
int kernel_dirs_proc(int root_fd, struct slice cpuinfo, uint64_t memory);
