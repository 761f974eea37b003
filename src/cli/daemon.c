#include "cli/daemon.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/home_format.h"
#include "base/packet.h"
#include "cli/launcher.h"
#include "wire/launcher.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#define START_LOCK "start.lock"

enum { PATIENCE_MS = 30000, RECHECK_MS = 2 };

const struct err_kind ERR_DAEMON_LOST = {"daemon_lost", 503,
                                         "Try again; " HOME_LOG " in HUTCH_HOME may say why."};

const struct home *daemon_home(struct err *e)
{
    static struct home home;
    static bool is_open;
    if (!is_open) {
        if (home_open(NULL, &home, e) < 0)
            return NULL;
        is_open = true;
    }
    return &home;
}

int daemon_lock_starting(struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home)
        return -1;
    AUTO_FD int fd = openat(home->fd, START_LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return err_sys(e, "cannot lock %s/" START_LOCK, home->path);
    return fd_take(&fd);
}

static bool is_alive(const struct home *home)
{
    AUTO_FD int fd = openat(home->fd, HOME_LOCK, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

static int pause_until(int64_t deadline, const struct home *home, struct err *e)
{
    if (clock_steady_ms() < deadline) {
        poll(NULL, 0, RECHECK_MS);
        return 0;
    }
    err_set(e, &ERR_INTERNAL, "the daemon of %s neither answers nor leaves", home->path);
    return err_remedy(e, "Kill the process that holds " HOME_LOCK " there; boxes keep running.");
}

int daemon_await_exit(struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home)
        return -1;
    for (int64_t deadline = clock_steady_ms() + PATIENCE_MS; is_alive(home);)
        if (pause_until(deadline, home, e) < 0)
            return -1;
    return 0;
}

static int connect_once(const struct home *home, struct err *e)
{
    int fd = socket_connect(home->fd, HOME_API_SOCKET, SOCK_STREAM);
    if (fd >= 0)
        return fd;
    bool absent = errno == ENOENT || errno == ECONNREFUSED;
    return err_set(e, absent ? &ERR_DAEMON_LOST : &ERR_INTERNAL,
                   "cannot connect to %s/" HOME_API_SOCKET ": %m", home->path);
}

static int start_and_connect(const struct home *home, struct err *e)
{
    if (home_format_check_stored(home, e) < 0)
        return -1;
    AUTO_FD int lock_fd = daemon_lock_starting(e);
    if (lock_fd < 0)
        return -1;
    /* One that is alive without a socket is leaving, or is `hutch serve` on its way up. */
    for (int64_t deadline = clock_steady_ms() + PATIENCE_MS; is_alive(home);) {
        int fd = connect_once(home, e);
        if (fd >= 0 || pause_until(deadline, home, e) < 0)
            return fd;
    }
    return launcher_start(home, e) < 0 ? -1 : connect_once(home, e);
}

int daemon_connect(bool may_start, struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home)
        return -1;
    int fd = connect_once(home, e);
    return fd < 0 && may_start && e->kind == &ERR_DAEMON_LOST ? start_and_connect(home, e) : fd;
}

int daemon_connect_launcher(struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home)
        return -1;
    int fd = socket_connect(home->fd, HOME_LAUNCHER_SOCKET, SOCK_SEQPACKET);
    return fd < 0 ? err_set(e, &ERR_DAEMON_LOST, "cannot connect to the launcher: %m") : fd;
}

json_t *daemon_take_handle(int fd, struct err *e)
{
    AUTO_BUF struct buf answer = {.max = LAUNCHER_MAX_MESSAGE};
    if (fd < 0 || packet_receive(fd, &answer, NULL) <= 0) {
        err_set(e, &ERR_DAEMON_LOST, "the launcher hung up before it had answered");
        return NULL;
    }
    if (msg_get_err(buf_slice(&answer), e) < 0)
        return NULL;
    return json_lossy(msg_get(buf_slice(&answer), LF_HANDLE));
}
