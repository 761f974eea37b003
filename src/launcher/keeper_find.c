#include "launcher/keeper_find.h"

#include "base/fd.h"
#include "launcher/host.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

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
