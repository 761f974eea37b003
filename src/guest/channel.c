#include "guest/channel.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/loop.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

enum {
    READ_SIZE = 128 * 1024,
    DATA_BACKLOG = 128 * 1024,
    /* Beyond this the host is asking without listening, and its requests wait. */
    REQUEST_BACKLOG = 1024 * 1024,
    BULK_SIZE = 16 * 1024,
    TRIM_DELAY_MS = 2000,
};

static struct watch link_to_host;
static channel_receiver *receiver;
static struct buf received = {.max = FRAME_MAX_SIZE + READ_SIZE};
static struct buf unsent = {.max = MIB(64)};

/* Gives back the memory of a bulk transfer, so that an idle box stays small. */
static void trim_memory(void *unused)
{
    (void)unused;
    if (!received.len)
        buf_free(&received);
    if (!unsent.len)
        buf_free(&unsent);
    malloc_trim(0);
}

static void note_traffic(size_t len)
{
    static struct timer trim = {.fire = trim_memory};
    if (len >= BULK_SIZE && !trim.armed)
        timer_start(&trim, TRIM_DELAY_MS);
}

static void read_frames(void *unused)
{
    (void)unused;
    if (unsent.len >= REQUEST_BACKLOG)
        return;
    ssize_t n = fd_read_into(link_to_host.fd, &received, READ_SIZE);
    if (n < 0 && errno == EAGAIN)
        return;
    if (n <= 0)
        _Exit(n == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    note_traffic(received.len);
    struct slice rest = buf_slice(&received);
    struct frame frame;
    for (enum frame_status status; (status = frame_take(&rest, &frame)) != FRAME_MORE;) {
        if (status == FRAME_BAD)
            _Exit(EXIT_FAILURE);
        if (status == FRAME_OK)
            receiver(&frame);
    }
    buf_consume(&received, received.len - rest.len);
}

int channel_init(int fd, channel_receiver *receive)
{
    receiver = receive;
    link_to_host = watch_of(fd, read_frames, NULL);
    watch_want(&link_to_host, EPOLLIN);
    return link_to_host.events ? fd_set_nonblocking(fd) : -1;
}

bool channel_has_room(void)
{
    return unsent.len < DATA_BACKLOG;
}

void channel_send(struct frame frame)
{
    frame_put(&unsent, frame);
}

void channel_send_credit(uint32_t stream, size_t amount)
{
    frame_put_credit(&unsent, stream, amount);
}

void channel_flush(void)
{
    note_traffic(unsent.len);
    if (unsent.overflowed || fd_flush(link_to_host.fd, &unsent) < 0)
        _Exit(EXIT_FAILURE);
    watch_want(&link_to_host,
               (unsent.len < REQUEST_BACKLOG ? EPOLLIN : 0) | (unsent.len ? EPOLLOUT : 0));
}

void channel_forget_unsent(void)
{
    buf_consume(&unsent, unsent.len);
}
