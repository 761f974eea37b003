#include "base/fd.h"

#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void fd_drop(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

int fd_set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

void fd_close_others(const int *keep, size_t count)
{
    for (int from = 3;;) {
        int next_kept = INT_MAX;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= from && keep[i] < next_kept)
                next_kept = keep[i];
        if (next_kept > from)
            close_range((unsigned)from, (unsigned)next_kept - 1, 0);
        if (next_kept == INT_MAX)
            return;
        from = next_kept + 1;
    }
}

int fd_arrange(const int *fds, size_t count, int first)
{
    /* By way of copies, since one of fds may lie where another is going. */
    int copies[8], status = 0;
    count = min_u64(count, ARRAY_LEN(copies));
    for (size_t i = 0; i < count; i++)
        copies[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, first + (int)count);
    for (size_t i = 0; i < count; i++) {
        if (copies[i] < 0 || dup2(copies[i], first + (int)i) < 0)
            status = -1;
        fd_drop(&copies[i]);
    }
    return status;
}

int fd_write_all(int fd, const void *bytes, size_t len)
{
    struct slice rest = slice_of(bytes, len), done;
    while (rest.len) {
        ssize_t n = write(fd, rest.ptr, rest.len);
        if (n >= 0)
            slice_take(&rest, (size_t)n, &done);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

ssize_t fd_read_into(int fd, struct buf *b, size_t len)
{
    len = min_u64(len, b->max - b->len);
    if (len == 0) {
        errno = ENOBUFS;
        return -1;
    }
    uint8_t *room = buf_reserve(b, len);
    ssize_t n = TEMP_FAILURE_RETRY(read(fd, room, len));
    if (n > 0)
        b->len += (size_t)n;
    return n;
}

int fd_flush(int fd, struct buf *b)
{
    while (b->len) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, b->data, b->len));
        if (n < 0)
            return errno == EAGAIN ? 0 : -1;
        buf_consume(b, (size_t)n);
    }
    return 0;
}

int file_read(int dir_fd, const char *path, struct buf *out)
{
    AUTO_FD int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return -1;
    ssize_t n = 1;
    while (n > 0)
        n = fd_read_into(fd, out, max_u64(out->len, KIB(4)));
    return (int)n;
}

int file_read_u64(int dir_fd, const char *path, uint64_t *out)
{
    AUTO_BUF struct buf content = {.max = 64};
    if (file_read(dir_fd, path, &content) < 0)
        return -1;
    struct slice rest = buf_slice(&content), line;
    slice_split(&rest, '\n', &line);
    if (slice_to_u64(line, out))
        return 0;
    errno = EINVAL;
    return -1;
}

int file_write(int dir_fd, const char *path, const char *fmt, ...)
{
    char text[256];
    va_list args;
    va_start(args, fmt);
    int length = vsnprintf(text, sizeof text, fmt, args);
    va_end(args);
    if (length < 0 || (size_t)length >= sizeof text) {
        errno = ENOBUFS;
        return -1;
    }
    AUTO_FD int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -1 : fd_write_all(fd, text, (size_t)length);
}

int file_create(int dir_fd, const char *path, mode_t mode, struct slice content)
{
    AUTO_FD int fd =
        openat(dir_fd, path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    return fd < 0 ? -1 : fd_write_all(fd, content.ptr, content.len);
}
