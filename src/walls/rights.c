#include "walls/rights.h"

#include "base/fd.h"
#include "base/mem.h"
#include "wire/guest.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int rights_lower_limit(int resource, rlim_t soft, rlim_t hard)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return -1;
    /* gVisor refuses to set some limits, even to what they are. */
    if (limit.rlim_max == 0)
        return 0;
    limit.rlim_max = min_u64(limit.rlim_max, hard);
    limit.rlim_cur = min_u64(limit.rlim_max, soft);
    return setrlimit(resource, &limit);
}

int rights_limit_resources(uint64_t pids)
{
    rlim_t processes = pids + CGROUP_SPARE_PIDS;
    /* A core limit of exactly 1 also keeps the kernel from piping a dump to the host's handler. */
    if (rights_lower_limit(RLIMIT_CORE, 1, 1) < 0 ||
        rights_lower_limit(RLIMIT_NPROC, processes, processes) < 0 ||
        rights_lower_limit(RLIMIT_NOFILE, 65536, RLIM_INFINITY) < 0 ||
        rights_lower_limit(RLIMIT_RTPRIO, 0, 0) < 0)
        return -1;
    return rights_lower_limit(RLIMIT_NICE, 0, 0);
}

int rights_load_filter(struct slice program)
{
    struct sock_fprog loaded = {
        .len = (unsigned short)(program.len / sizeof(struct sock_filter)),
        .filter = (struct sock_filter *)program.ptr,
    };
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &loaded);
}

int rights_exec_guest(const int channels[2], int *report_fd)
{
    _Static_assert(GUEST_CONTROL_FD == 3 && GUEST_DOOR_FD == 4, "the channels follow stdio");
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    const int fds[] = {nothing, nothing, nothing, channels[0], channels[1]};
    *report_fd = fcntl(*report_fd, F_DUPFD_CLOEXEC, GUEST_DOOR_FD + 1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* gVisor takes no higher end for the range. */
    if (fd_arrange(fds, ARRAY_LEN(fds), 0) < 0 ||
        close_range(GUEST_DOOR_FD + 1, INT_MAX, CLOSE_RANGE_CLOEXEC) < 0)
        return -1;
    return execve(GUEST_RUNTIME_DIR "/guest", (char *const[]){GUEST_RUNTIME_DIR "/guest", NULL},
                  (char *const[]){NULL});
}
