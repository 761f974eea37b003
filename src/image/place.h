/* place.h: paths in a tree that is being unpacked, resolved as if the tree were the root. The
 * kernel follows no link here: we do, so that the true path and its depth are always known. */
#pragma once

#include "base/err.h"

#include <limits.h>
#include <stddef.h>

enum { PLACE_MAX_DEPTH = 128 };

/* Without "." or needless slashes, and empty for the top. */
struct path {
    char text[PATH_MAX];
    size_t len;
};

/* From a member's name. Drops leading slashes, and refuses "..". */
int path_parse(const char *name, struct path *out, struct err *e);
/* Adds a component, within the limits on length and depth. */
int path_push(struct path *p, const char *name, struct err *e);
/* Removes the last component, and copies it to name unless that is NULL. */
void path_pop(struct path *p, char name[NAME_MAX + 1]);

/* Makes a directory that is missing at parent/name, and returns 0. */
typedef int place_maker(void *context, int parent_fd, const char *name, struct err *e);

/* Opens the directory that `wanted` leads to, and tells its true path. Without a maker, one that
 * is missing or is something else is ERR_NOT_FOUND. */
int place_open(int top_fd, const struct path *wanted, struct path *found, place_maker *make,
               void *context, struct err *e);
