/* copy.h: copying a file or a tree by descriptor. Links are copied, never followed; special files
 * and other mounts are left out; the copies belong to whoever makes them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct copy_options {
    bool public_only; /* leave out what not everyone on the host may read */
    mode_t mode_mask;
};

/* Returns -1 and sets errno on failure. An existing directory is filled. */
int copy_entry(int from_fd, const char *from, int to_fd, const char *to,
               const struct copy_options *options);
