/* stamp.h: what a file is, by its mode and a digest of its content, and reaching it through no
 * link. Failures return -1 and set errno. */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "tree/project/digest.h"

#include <sys/stat.h>

/* All zero where there is nothing. A link's content is its target. A directory's size is 0 if it is
 * empty, and otherwise 1. A file that may not be read has a digest of zeros. */
struct stamp {
    mode_t mode;
    uint64_t size;
    struct digest digest;
};

/* Reads fd to its end for the size and the digest. */
int stamp_content(int fd, struct stamp *out);
int stamp_take(int dir_fd, const char *name, struct stamp *out);
/* The same type of file with the same content, whatever the permissions. */
bool stamp_same_content(const struct stamp *a, const struct stamp *b);
bool stamp_equals(const struct stamp *a, const struct stamp *b);
void stamp_put(struct buf *out, const struct stamp *stamp);
bool stamp_get(struct slice *in, struct stamp *out);

/* An O_PATH descriptor for the directory named by the first len bytes of a relative path. */
int inside_open(int root_fd, const char *path, size_t len);
/* Whether the errno of inside_open() means only that there is no such directory. */
bool inside_is_missing(int errnum);
/* The length of what precedes the last slash in the first len bytes, or 0. */
size_t inside_parent_len(const char *path, size_t len);
const char *inside_name(const char *path);
int inside_open_parent(int root_fd, const char *path);
/* The stamp of a path, which is that of nothing if a link or a file is on the way to it. */
int inside_stamp(int root_fd, const char *path, struct stamp *out);
