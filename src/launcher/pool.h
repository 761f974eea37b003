/* pool.h: root's fast storage: one btrfs file system in a sparse file, with a subvolume and a
 * simple quota for each box. It is mounted only in the launcher's namespace. */
#pragma once

#include "base/err.h"

#include <stdint.h>

struct pool {
    int fd;          /* its top directory, or -1 */
    int counters_fd; /* its directory in /sys */
};

#define POOL_INIT                                                                                  \
    {                                                                                              \
        .fd = -1, .counters_fd = -1                                                                \
    }

bool pool_exists(void);
/* Mounts it, making it first if need be. */
int pool_open(struct pool *pool, struct err *e);
/* Discards it with all that it holds. */
void pool_remove(struct pool *pool);

/* The pool's directory in /sys, given any descriptor within it. */
int pool_open_counters(int fd);

/* A volume is named in any directory of the pool, or given by a descriptor of its top. These return
 * -1 and set errno on failure. */
int pool_add_volume(int dir_fd, const char *name);
/* A volume that shares all of another's data, written out or not, and is charged for none of it.
 * The pool is committed to make it. */
int pool_clone_volume(int volume_fd, int dir_fd, const char *name, bool read_only);
/* One that does not exist is no failure. */
int pool_remove_volume(int dir_fd, const char *name);

/* If the disk beneath it filled, the pool would fail for every box at once, so it is kept smaller
 * than the room that is left there. Returns the size to change to, or 0 if it is fine. */
uint64_t pool_better_size(const struct pool *pool);
/* May take seconds. */
void pool_resize(const struct pool *pool, uint64_t size);
