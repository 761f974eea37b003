/* pool.h: root's fast storage: one btrfs file system in a sparse file, with a subvolume and a
 * simple quota for each box. It is mounted only in the launcher's namespace. */
#pragma once

#include "base/err.h"

#include <stdint.h>

struct pool {
    int fd; /* its top directory, or -1 */
};

#define POOL_INIT                                                                                  \
    {                                                                                              \
        .fd = -1                                                                                   \
    }

bool pool_exists(void);
/* Mounts it, making it first if need be. */
int pool_open(struct pool *pool, struct err *e);
/* Discards it with all that it holds. */
void pool_remove(struct pool *pool);

int pool_add_volume(const struct pool *pool, const char *name, uint64_t limit, struct err *e);
/* One that does not exist is no failure. */
int pool_remove_volume(const struct pool *pool, const char *name, struct err *e);
/* The directory in /sys that counts this volume's bytes, or -1. */
int pool_open_counters(const struct pool *pool, const char *name);

/* If the disk beneath it filled, the pool would fail for every box at once, so it is kept smaller
 * than the room that is left there. Returns the size to change to, or 0 if it is fine. */
uint64_t pool_better_size(const struct pool *pool);
/* May take seconds. */
void pool_resize(const struct pool *pool, uint64_t size);
