#include "launcher/destroy.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "launcher/cgroup.h"
#include "launcher/keeper_find.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int64_t KEEPER_PATIENCE = SECONDS(10);
static const int64_t TOTAL_PATIENCE = SECONDS(120);

/* Returns false if there is no keeper to be found. */
static bool signal_keeper_and_wait(int dir_fd, int signal_number)
{
    AUTO_FD int keeper = keeper_find(dir_fd);
    if (keeper < 0)
        return false;
    syscall(SYS_pidfd_send_signal, keeper, signal_number, NULL, 0);
    poll(&(struct pollfd){keeper, POLLIN, 0}, 1, (int)KEEPER_PATIENCE);
    return true;
}

static int end_keeper(int dir_fd, struct err *e)
{
    int64_t began = clock_steady_ms();
    while (flock(dir_fd, LOCK_EX | LOCK_NB) < 0) {
        int64_t waited = clock_steady_ms() - began;
        if (errno != EWOULDBLOCK || waited > TOTAL_PATIENCE)
            return err_sys(e, "end the box's keeper");
        if (!signal_keeper_and_wait(dir_fd, waited < KEEPER_PATIENCE ? SIGTERM : SIGKILL))
            usleep(1000);
    }
    return 0;
}

int destroy(const struct host *host, const char *id, struct err *e)
{
    AUTO_FD int dir_fd = dir_open(host->boxes_fd, id);
    if (dir_fd < 0)
        return errno == ENOENT ? 0 : err_sys(e, "open the box's directory");
    if (end_keeper(dir_fd, e) < 0 || cgroup_remove(dir_fd, e) < 0 ||
        pool_remove_volume(&host->pool, id, e) < 0)
        return -1;
    /* Last, because the directory is the record that the rest exists. */
    return dir_remove_tree(host->boxes_fd, id) < 0 ? err_sys(e, "remove the box's files") : 0;
}
