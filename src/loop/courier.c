#include "loop/courier.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_SIZE = 5, READ_SIZE = 64 * 1024 };

struct letter {
    STAILQ_ENTRY(letter) link;
    struct buf bytes;
    int fd;
};
STAILQ_HEAD(letters, letter);

struct courier {
    int fd;
    bool broken;
    struct task sender;
    struct watch readable, writable;
    struct letters unsent;
    size_t backlog;
    struct buf in;
    struct letters descriptors; /* received ahead of the end of their messages */
};

static void drop_first(struct letters *letters)
{
    struct letter *first = STAILQ_FIRST(letters);
    STAILQ_REMOVE_HEAD(letters, link);
    buf_free(&first->bytes);
    fd_drop(&first->fd);
    free(first);
}

static void drop_all(struct letters *letters)
{
    while (!STAILQ_EMPTY(letters))
        drop_first(letters);
}

static void send_queued(void *context)
{
    struct courier *c = context;
    for (struct letter *next; (next = STAILQ_FIRST(&c->unsent));) {
        struct packet_fds fds = {{next->fd}, next->fd >= 0};
        ssize_t n = packet_send_some(c->fd, buf_slice(&next->bytes), &fds);
        if (n < 0 && errno == EAGAIN)
            break;
        if (n < 0) {
            /* The owner learns of it by reading, after the peer's last words. */
            shutdown(c->fd, SHUT_RDWR);
            drop_all(&c->unsent);
            c->backlog = 0;
            break;
        }
        fd_drop(&next->fd);
        buf_consume(&next->bytes, (size_t)n);
        c->backlog -= (size_t)n;
        if (next->bytes.len == 0)
            drop_first(&c->unsent);
    }
    watch_enable(&c->writable, !STAILQ_EMPTY(&c->unsent));
}

struct courier *courier_open(int fd, struct task *owner)
{
    struct courier *c = mem_zalloc(sizeof *c);
    *c = (struct courier){.fd = fd, .in.max = HEADER_SIZE + COURIER_MAX_MESSAGE + READ_SIZE};
    STAILQ_INIT(&c->unsent);
    STAILQ_INIT(&c->descriptors);
    fd_set_nonblocking(fd);
    task_init(&c->sender, send_queued, c);
    watch_init(&c->readable, fd, EV_READ, owner);
    watch_init(&c->writable, fd, EV_WRITE, &c->sender);
    watch_enable(&c->readable, true);
    return c;
}

int courier_send(struct courier *c, json_t *message, int fd, struct err *e)
{
    AUTO_BUF struct buf text = {.max = COURIER_MAX_MESSAGE};
    json_write(&text, message);
    json_decref(message);
    if (text.overflowed || text.len == 0)
        return err_set(e, &ERR_TOO_LARGE, "a message between hutch's programs is too large");
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fd >= 0 && copy < 0)
        return err_sys(e, "pass a descriptor on");
    struct letter *letter = mem_zalloc(sizeof *letter);
    *letter = (struct letter){.bytes.max = HEADER_SIZE + text.len, .fd = copy};
    buf_append_uint(&letter->bytes, 4, text.len);
    buf_append_uint(&letter->bytes, 1, copy >= 0);
    buf_append(&letter->bytes, text.data, text.len);
    c->backlog += letter->bytes.len;
    STAILQ_INSERT_TAIL(&c->unsent, letter, link);
    if (!c->writable.enabled)
        send_queued(c);
    return 0;
}

size_t courier_backlog(const struct courier *c)
{
    return c->backlog;
}

static int take_message(struct courier *c, json_t **message, int *fd)
{
    struct slice rest = buf_slice(&c->in), text;
    uint64_t len, has_fd;
    if (!slice_take_uint(&rest, 4, &len) || !slice_take_uint(&rest, 1, &has_fd))
        return 0;
    if (len > COURIER_MAX_MESSAGE || (has_fd && STAILQ_EMPTY(&c->descriptors)))
        return -1;
    if (!slice_take(&rest, len, &text))
        return 0;
    *message = json_parse(text, &(struct err){0});
    /* Messages carry secrets. */
    explicit_bzero(c->in.data, HEADER_SIZE + len);
    buf_consume(&c->in, HEADER_SIZE + len);
    if (!*message)
        return -1;
    if (fd)
        *fd = has_fd ? fd_take(&STAILQ_FIRST(&c->descriptors)->fd) : -1;
    if (has_fd)
        drop_first(&c->descriptors);
    return 1;
}

static int read_more(struct courier *c)
{
    AUTO_BUF struct buf part = {.max = READ_SIZE};
    AUTO_FDS struct packet_fds fds = {0};
    ssize_t n = packet_receive(c->fd, &part, &fds);
    if (n <= 0)
        return n < 0 && errno == EAGAIN ? 0 : -1;
    if (fds.count) {
        /* Each message is taken before the next read, so an honest peer is never far ahead. */
        const struct letter *first = STAILQ_FIRST(&c->descriptors);
        if (fds.count > 1 || (first && STAILQ_NEXT(first, link)))
            return -1;
        struct letter *holder = mem_zalloc(sizeof *holder);
        holder->fd = fd_take(&fds.fd[0]);
        STAILQ_INSERT_TAIL(&c->descriptors, holder, link);
    }
    return buf_append(&c->in, part.data, part.len) ? 1 : -1;
}

int courier_receive(struct courier *c, json_t **message, int *fd)
{
    while (!c->broken) {
        int taken = take_message(c, message, fd);
        if (taken > 0)
            return 1;
        int heard = taken < 0 ? -1 : read_more(c);
        if (heard == 0)
            return 0;
        c->broken = heard < 0;
    }
    watch_enable(&c->readable, false);
    return -1;
}

void courier_free(struct courier *c)
{
    if (!c)
        return;
    watch_drop(&c->readable);
    watch_drop(&c->writable);
    task_drop(&c->sender);
    drop_all(&c->unsent);
    drop_all(&c->descriptors);
    buf_free(&c->in);
    fd_drop(&c->fd);
    free(c);
}
