/* rights.h: what the guest, and so every process in a box, starts with. Failures return -1 and set
 * errno. */
#pragma once

#include "base/buf.h"
#include "walls/caps.h"

#include <sys/resource.h>

/* What the guest needs to act for any user, and a package manager to install. The last is the
 * guest's alone: with it, it can see which process holds a socket. */
#define BOX_ROOT_CAPS                                                                              \
    (CAP_BIT(CAP_CHOWN) | CAP_BIT(CAP_DAC_OVERRIDE) | CAP_BIT(CAP_FOWNER) | CAP_BIT(CAP_FSETID) |  \
     CAP_BIT(CAP_KILL) | CAP_BIT(CAP_SETUID) | CAP_BIT(CAP_SETGID) | CAP_BIT(CAP_SETPCAP) |        \
     CAP_BIT(CAP_SETFCAP) | CAP_BIT(CAP_SYS_PTRACE))

/* Beyond the box's limit, for the guest and its helpers, so that it answers when that is reached.
 */
enum { CGROUP_SPARE_PIDS = 32 };

/* Never raises the hard limit. */
int rights_lower_limit(int resource, rlim_t soft, rlim_t hard);
/* The resource limits of a box that may have this many processes. */
int rights_limit_resources(uint64_t pids);
int rights_load_filter(struct slice program);
/* Becomes the guest, with its two channels. *report_fd is moved out of their way, and closes at the
 * exec. Returns only on failure. */
int rights_exec_guest(const int channels[2], int *report_fd);
