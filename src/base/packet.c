#include "base/packet.h"

#include "base/fd.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(PACKET_MAX_FDS * sizeof(int))];
};

static struct sockaddr_un address_in(int dir_fd, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", dir_fd, name);
    return address;
}

int socket_listen(int dir_fd, const char *name, int type)
{
    struct sockaddr_un address = address_in(dir_fd, name);
    AUTO_FD int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (fd < 0 || (unlinkat(dir_fd, name, 0) < 0 && errno != ENOENT))
        return -1;
    /* bind() gives the new name the socket's own mode, so it is private from the start. */
    if (fchmod(fd, 0600) < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    return fd_take(&fd);
}

int socket_connect(int dir_fd, const char *name, int type)
{
    struct sockaddr_un address = address_in(dir_fd, name);
    AUTO_FD int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (fd < 0 || TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) < 0)
        return -1;
    return fd_take(&fd);
}

int socket_peer(int socket_fd, struct ucred *out)
{
    socklen_t size = sizeof *out;
    return getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, out, &size);
}

ssize_t packet_send_some(int socket_fd, struct slice bytes, const struct packet_fds *fds)
{
    union control control = {.space = {0}};
    struct iovec part = {(void *)bytes.ptr, bytes.len};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (fds && fds->count) {
        size_t size = fds->count * sizeof(int);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(size);
        memcpy(control.space + CMSG_LEN(0), fds->fd, size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket_fd, &message, MSG_NOSIGNAL));
}

int packet_send(int socket_fd, struct slice bytes, const struct packet_fds *fds)
{
    return packet_send_some(socket_fd, bytes, fds) < 0 ? -1 : 0;
}

ssize_t packet_receive(int socket_fd, struct buf *out, struct packet_fds *fds)
{
    union control control;
    buf_consume(out, out->len);
    struct iovec part = {buf_reserve(out, out->max), out->max};
    struct msghdr message = {
        .msg_iov = &part,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    ssize_t n = TEMP_FAILURE_RETRY(recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC));
    /* A peer that left with our messages unread is reported once, ahead of its last words. */
    if (n < 0 && errno == ECONNRESET)
        n = recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (n < 0)
        return -1;
    AUTO_FDS struct packet_fds received = {0};
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        received.count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(received.fd, control.space + CMSG_LEN(0), received.count * sizeof(int));
    }
    if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) {
        errno = EMSGSIZE;
        return -1;
    }
    if (fds) {
        *fds = received;
        received.count = 0;
    }
    out->len = (size_t)n;
    return n;
}

void packet_fds_close(struct packet_fds *fds)
{
    for (; fds->count; fds->count--)
        fd_drop(&fds->fd[fds->count - 1]);
}
