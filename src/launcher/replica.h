/* replica.h: a faithful copy of a writable layer: owners, modes, times, hard links, holes, extended
 * attributes and special files, at any depth. It works by descriptor and follows no link. The
 * source must not change meanwhile, and the caller needs every right over its files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct replica {
    /* Root's: an id becomes its place within its range of 65536, counted from first_id. */
    bool rebases_ids;
    uid_t first_id;
    uint64_t room; /* ENOSPC rather than write more than this; data that is shared takes none */
    uint64_t size; /* afterwards: what the files take, shared or not */
};

/* Whether a name at the top of a layer belongs to one run of a box, and so to no copy. */
bool replica_leaves_out(const char *name);
/* Fills the empty directory to_fd. Returns -1 and sets errno on failure. */
int replica_make(struct replica *r, int from_fd, int to_fd);
/* Fills one empty file from another, with its holes. */
int replica_copy_content(int from, int to);
/* For replica.c: gives `name` in to_fd all that describes its original in from_fd. */
int replica_describe(const struct replica *r, int from_fd, int to_fd, const char *name,
                     const struct stat *st);
