#include "launcher/keeper_find.h"

#include "base/clock.h"
#include "base/fd.h"
#include "launcher/host.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int64_t KEEPER_PATIENCE = SECONDS(10);
static const int64_t TOTAL_PATIENCE = SECONDS(120);

static pid_t lock_holder(int lock_fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(lock_fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

int keeper_find(int dir_fd)
{
    AUTO_FD int lock_fd = openat(dir_fd, BOX_KEEPER_LOCK, O_RDONLY | O_CLOEXEC);
    pid_t pid = lock_fd < 0 ? 0 : lock_holder(lock_fd);
    AUTO_FD int keeper = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    /* Asked again, in case the pid passed to another process in between. */
    if (keeper < 0 || lock_holder(lock_fd) != pid)
        return -1;
    return fd_take(&keeper);
}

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

int keeper_end(int dir_fd, enum keeper_ending how, struct err *e)
{
    int64_t began = clock_steady_ms();
    while (flock(dir_fd, LOCK_EX | LOCK_NB) < 0) {
        int64_t waited = clock_steady_ms() - began;
        if (errno != EWOULDBLOCK || waited > TOTAL_PATIENCE)
            return err_sys(e, "end the box's keeper");
        if (!signal_keeper_and_wait(dir_fd, waited < KEEPER_PATIENCE ? (int)how : SIGKILL))
            usleep(1000);
    }
    return 0;
}
