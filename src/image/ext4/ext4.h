/* ext4.h: a microVM's disk, read with libext2fs as a kernel would see it after recovery. A hostile
 * kernel wrote it, and may have been killed. It is never changed. What is wrong with it is
 * ERR_BAD_DISK; passing a limit is ERR_TOO_LARGE. */
#pragma once

#include "image/listing.h"
#include "image/traits.h"

#include <sys/types.h>

enum { EXT4_TOP = 2 }; /* its root directory's inode */

/* For all that is done with one open disk. */
struct ext4_limits {
    uint64_t names; /* listed */
    int64_t ms;
};

struct ext4;

#define AUTO_EXT4 __attribute__((cleanup(ext4_drop)))

/* Borrows fd. */
struct ext4 *ext4_open(int fd, struct ext4_limits limits, struct err *e);
void ext4_drop(struct ext4 **disk);

/* Each name is valid, and comes once. A directory can be listed only once: one that has two names
 * could make a walk endless. */
int ext4_list(struct ext4 *disk, ino_t dir, struct listing *out, struct err *e);
/* st_dev is 0, which no mount has. An owner beyond TRAITS_MAX_ID becomes TRAITS_NOBODY. */
int ext4_stat(struct ext4 *disk, ino_t ino, struct stat *out, struct err *e);
/* Visits all of them. */
int ext4_visit_xattrs(struct ext4 *disk, ino_t ino, xattr_visitor *visit, void *context,
                      struct err *e);
/* A file's content or a link's target. It is short only at the end. */
ssize_t ext4_read(struct ext4 *disk, ino_t ino, uint64_t offset, void *out, size_t len,
                  struct err *e);
