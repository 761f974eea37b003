#include "guest/link.h"

#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <malloc.h>

enum {
    READ_SIZE = 256 * 1024,
    DATA_BACKLOG = 128 * 1024,
    /* Beyond this the host is asking without listening, and its requests wait. */
    REQUEST_BACKLOG = 1024 * 1024,
    BULK_SIZE = 16 * 1024,
    TRIM_DELAY_MS = 2000,
};

static void trim_memory(void *link)
{
    struct link *l = link;
    if (!l->received.len)
        buf_free(&l->received);
    if (!l->unsent.len)
        buf_free(&l->unsent);
    malloc_trim(0);
}

void link_trim_soon(struct link *l)
{
    if (!l->trim.armed)
        timer_start(&l->trim, TRIM_DELAY_MS);
}

static void end(struct link *l, bool closed)
{
    watch_close(&l->socket);
    l->ended(closed);
}

ssize_t link_read(struct link *l)
{
    return fd_read_into(l->socket.fd, &l->received, READ_SIZE);
}

static void read_frames(void *link)
{
    struct link *l = link;
    if (link_is_jammed(l))
        return;
    ssize_t n = l->read(l);
    if (n <= 0) {
        if (n == 0 || errno != EAGAIN)
            end(l, n == 0);
        return;
    }
    if (l->received.len >= BULK_SIZE)
        link_trim_soon(l);
    l->unread = buf_slice(&l->received);
    struct frame frame;
    for (enum frame_status status; (status = frame_take(&l->unread, &frame)) != FRAME_MORE;) {
        if (status == FRAME_BAD) {
            end(l, false);
            return;
        }
        if (status == FRAME_OK)
            l->receive(&frame);
    }
    buf_consume(&l->received, l->received.len - l->unread.len);
}

int link_open(struct link *l, int fd)
{
    l->received.max = FRAME_MAX_SIZE + READ_SIZE;
    l->unsent.max = MIB(64);
    l->trim = (struct timer){.fire = trim_memory, .owner = l};
    l->socket = watch_of(fd, read_frames, l);
    watch_want(&l->socket, EPOLLIN);
    return l->socket.events ? fd_set_nonblocking(fd) : -1;
}

bool link_data_follows(const struct link *l, uint32_t stream)
{
    struct frame next;
    return frame_peek(l->unread, &next) && next.type == FRAME_DATA && next.stream == stream;
}

bool link_has_room(const struct link *l)
{
    return l->unsent.len < DATA_BACKLOG;
}

bool link_is_jammed(const struct link *l)
{
    return l->unsent.len >= REQUEST_BACKLOG;
}

void link_flush(struct link *l)
{
    if (l->unsent.len >= BULK_SIZE)
        link_trim_soon(l);
    size_t before = l->unsent.len;
    if (l->socket.fd < 0)
        buf_free(&l->unsent);
    else if (l->unsent.overflowed || fd_flush(l->socket.fd, &l->unsent) < 0)
        end(l, false);
    l->awaited -= min_u64(l->awaited, before - l->unsent.len);
    watch_want(&l->socket, (link_is_jammed(l) ? 0 : EPOLLIN) | (l->unsent.len ? EPOLLOUT : 0));
}
