/* dir_attrs.h: directories' modes and times, held back until their contents have been unpacked.
 * Private to this folder. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <sys/types.h>
#include <time.h>

struct dir_attr;

/* Start one zeroed. */
struct dir_attrs {
    struct dir_attr **items;
    size_t count, capacity;
    size_t bytes;
};

/* path comes from beneath_parse(). Of two notes for one path, the later counts. */
int dir_attrs_add(struct dir_attrs *d, const char *path, mode_t mode, struct timespec mtime,
                  struct err *e);
/* Leaves a directory as it is where it belongs to another user. */
int dir_attrs_apply(struct dir_attrs *d, int root_fd, struct err *e);
void dir_attrs_free(struct dir_attrs *d);
