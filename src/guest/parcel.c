#include "guest/parcel.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"

#include <errno.h>

enum { HEADER_SIZE = 4, FIRST_PIECE = 2048 };

int parcel_add_fd(struct parcel *p, int fd)
{
    if (fd < 0 || p->fd_count == PARCEL_MAX_FDS) {
        fd_drop(&fd);
        return -1;
    }
    p->fds[p->fd_count++] = fd;
    return 0;
}

int parcel_send(int socket_fd, const struct parcel *p, struct slice *rest)
{
    *rest = buf_slice(&p->message);
    size_t sent = 0;
    do {
        struct packet_fds fds = {0};
        while (fds.count < PACKET_MAX_FDS && sent < p->fd_count)
            fds.fd[fds.count++] = p->fds[sent++];
        bool is_last = sent == p->fd_count;
        AUTO_BUF struct buf packet = {.max = HEADER_SIZE + FIRST_PIECE};
        buf_append_uint(&packet, HEADER_SIZE, is_last ? rest->len : 0);
        struct slice piece;
        if (is_last && slice_take(rest, min_u64(rest->len, FIRST_PIECE), &piece))
            buf_append(&packet, piece.ptr, piece.len);
        if (packet_send(socket_fd, buf_slice(&packet), &fds) < 0)
            return -1;
    } while (sent < p->fd_count);
    return 0;
}

static int receive_header(int socket_fd, struct parcel *p)
{
    AUTO_BUF struct buf header = {.max = HEADER_SIZE};
    AUTO_FDS struct packet_fds fds = {0};
    if (packet_receive(socket_fd, &header, &fds) < 0)
        return errno == EAGAIN ? 0 : -1;
    struct slice bytes = buf_slice(&header);
    uint64_t len;
    if (!slice_take_uint(&bytes, HEADER_SIZE, &len) || len > p->message.max || (!len && !fds.count))
        return -1;
    for (size_t i = 0; i < fds.count; i++)
        if (parcel_add_fd(p, fd_take(&fds.fd[i])) < 0)
            return -1;
    p->expected = len;
    return 1;
}

int parcel_receive(int socket_fd, struct parcel *p)
{
    while (!p->expected) {
        int status = receive_header(socket_fd, p);
        if (status <= 0)
            return status;
    }
    while (p->message.len < p->expected) {
        ssize_t n = fd_read_into(socket_fd, &p->message, p->expected - p->message.len);
        if (n <= 0)
            return n < 0 && errno == EAGAIN ? 0 : -1;
    }
    return 1;
}

void parcel_free(struct parcel *p)
{
    buf_free(&p->message);
    while (p->fd_count)
        fd_drop(&p->fds[--p->fd_count]);
    p->expected = 0;
}
