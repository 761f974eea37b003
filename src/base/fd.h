/* fd.h: owning descriptors, and moving bytes through them. Failures return -1 and set errno. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

#define AUTO_FD __attribute__((cleanup(fd_drop)))

/* Closes *fd unless negative, sets it to -1, preserves errno. */
void fd_drop(int *fd);
/* Returns *fd and sets it to -1: the caller now owns it. */
int fd_take(int *fd);
int fd_set_nonblocking(int fd);
/* Closes every descriptor above 2 that is not listed. Negative entries are ignored. */
void fd_close_others(const int *keep, size_t count);
/* Puts up to 8 descriptors at first, first + 1, ..., where they stay open across exec. */
int fd_arrange(const int *fds, size_t count, int first);

/* Writes everything, waiting where the descriptor would block. */
int fd_write_all(int fd, const void *bytes, size_t len);
/* One read of at most len bytes onto the end of b; ENOBUFS if b is at its ceiling. */
ssize_t fd_read_into(int fd, struct buf *b, size_t len);
/* Writes and consumes as much of b as the descriptor takes now. Would-block is no failure. */
int fd_flush(int fd, struct buf *b);

/* Appends a whole file to out; ENOBUFS if it passes the ceiling. */
int file_read(int dir_fd, const char *path, struct buf *out);
/* Reads a file that holds one decimal number, as in /proc and /sys. */
int file_read_u64(int dir_fd, const char *path, uint64_t *out);
/* One write to a file that exists, as in /proc and /sys. */
int file_write(int dir_fd, const char *path, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
/* Creates or truncates a file, following no link in its last component. */
int file_create(int dir_fd, const char *path, mode_t mode, struct slice content);
