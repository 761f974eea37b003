#include "daemon/tier/launcher.h"

#include "base/fd.h"
#include "base/log.h"
#include "wire/msg.h"

#include <errno.h>

static int launcher_fd = -1;

/* The launcher never writes here, so this can only be its end. The next call starts both anew. */
static void launcher_left(void *unused)
{
    (void)unused;
    log_line("the launcher has gone");
    loop_stop();
}

void launcher_init(int fd)
{
    static struct task task;
    static struct watch closed;
    launcher_fd = fd;
    task_init(&task, launcher_left, NULL);
    watch_init(&closed, fd, EV_READ, &task);
    watch_enable(&closed, true);
}

int link_open(struct link *link, enum launcher_op op, struct slice fields, struct task *task,
              struct err *e)
{
    AUTO_BUF struct buf request = {.max = LAUNCHER_MAX_MESSAGE};
    msg_put_u64(&request, LF_OP, op);
    buf_append(&request, fields.ptr, fields.len);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return err_sys(e, "reach the launcher");
    AUTO_FD int ours = pair[0];
    AUTO_FDS struct packet_fds theirs = {{pair[1]}, 1};
    if (packet_send(launcher_fd, buf_slice(&request), &theirs) < 0)
        return err_sys(e, "reach the launcher");
    link->fd = fd_take(&ours);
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
