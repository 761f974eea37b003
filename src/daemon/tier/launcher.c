#include "daemon/tier/launcher.h"

#include "base/fd.h"
#include "base/log.h"
#include "wire/msg.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static int launcher_fd = -1;

/* Without a launcher, a closed link says nothing about a box, so no conclusion may be drawn from
 * one. The daemon leaves as if it had crashed, and the next call starts both anew. */
static void leave_if_launcher_has_gone(void *unused)
{
    (void)unused;
    if (poll(&(struct pollfd){.fd = launcher_fd}, 1, 0) <= 0)
        return;
    log_line("the launcher has gone");
    _exit(0);
}

void launcher_init(int fd)
{
    static struct task task;
    static struct watch closed;
    launcher_fd = fd;
    task_init(&task, leave_if_launcher_has_gone, NULL);
    watch_init(&closed, fd, EV_READ, &task);
    watch_enable(&closed, true);
}

int launcher_ask(enum launcher_op op, struct slice fields, int socket_type, struct err *e)
{
    AUTO_BUF struct buf request = {.max = LAUNCHER_MAX_MESSAGE};
    msg_put_u64(&request, LF_OP, op);
    buf_append(&request, fields.ptr, fields.len);
    int pair[2];
    if (socketpair(AF_UNIX, socket_type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return err_sys(e, "reach the launcher");
    AUTO_FD int ours = pair[0];
    AUTO_FDS struct packet_fds theirs = {{pair[1]}, 1};
    if (packet_send(launcher_fd, buf_slice(&request), &theirs) < 0) {
        err_sys(e, "reach the launcher");
        leave_if_launcher_has_gone(NULL);
        return -1;
    }
    return fd_take(&ours);
}

int link_open(struct link *link, enum launcher_op op, struct slice fields, struct task *task,
              struct err *e)
{
    return link_open_to(&BACKEND_LOCAL, link, op, fields, task, e);
}

int link_open_to(const struct backend *backend, struct link *link, enum launcher_op op,
                 struct slice fields, struct task *task, struct err *e)
{
    link->fd = backend->ask(op, fields, e);
    if (link->fd < 0)
        return -1;
    watch_init(&link->readable, link->fd, EV_READ, task);
    watch_enable(&link->readable, true);
    return 0;
}

void link_send(const struct link *link, struct slice message)
{
    if (link->fd >= 0)
        packet_send(link->fd, message, NULL);
}

int link_receive(struct link *link, struct slice *message, struct packet_fds *fds)
{
    static struct buf received = {.max = LAUNCHER_MAX_MESSAGE};
    ssize_t n = link->fd < 0 ? 0 : packet_receive(link->fd, &received, fds);
    if (n < 0 && errno == EAGAIN)
        return 0;
    if (n <= 0) {
        if (link->fd >= 0)
            leave_if_launcher_has_gone(NULL);
        link_close(link);
        return -1;
    }
    *message = buf_slice(&received);
    return 1;
}

void link_close(struct link *link)
{
    watch_drop(&link->readable);
    fd_drop(&link->fd);
}
