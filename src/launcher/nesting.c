#include "launcher/nesting.h"

#include "base/fd.h"
#include "base/mem.h"

#include <inttypes.h>

/* A Chromium holds a few of each, and a PID namespace for each renderer. */
enum { MOST_NAMESPACES = 128, MOST_PID_NAMESPACES = 1024 };

int nesting_bound(int proc_fd, uint64_t pids, struct err *e)
{
    /* These files are those of whichever user namespace opens them. */
    if (file_write(proc_fd, "sys/user/max_user_namespaces", "%d", MOST_NAMESPACES) < 0 ||
        file_write(proc_fd, "sys/user/max_net_namespaces", "%d", MOST_NAMESPACES) < 0 ||
        file_write(proc_fd, "sys/user/max_pid_namespaces", "%" PRIu64,
                   min_u64(pids, MOST_PID_NAMESPACES)) < 0)
        return err_sys(e, "limit the namespaces of a box with `nesting`");
    return 0;
}
