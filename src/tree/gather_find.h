/* gather_find.h: from COPY's patterns to paths. Private to this folder. */
#pragma once

#include "tree/gather.h"

/* Start one zeroed. */
struct names {
    char **items;
    size_t count;
};

#define AUTO_NAMES __attribute__((cleanup(names_free)))

void names_free(struct names *names);
/* Sorted. Returns -1 and sets errno on failure. */
int names_in_directory(int dir_fd, struct names *out);
/* Adds the paths that match, in which there may be links. */
int gather_find(const struct gather *g, const char *pattern, struct names *out, struct err *e);
/* The same place with no link on the way, for the caller to free. NULL, with errno set, if there is
 * none or it is to be left. */
char *gather_resolve(const struct gather *g, const char *path);
/* Opens a path from gather_resolve(), through no link. */
int gather_open(const struct gather *g, const char *path, int flags, struct err *e);
