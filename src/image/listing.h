/* listing.h: a directory's names in order, so that the same files make the same archive. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <dirent.h>
#include <sys/types.h>

/* Start one zeroed. */
struct listing {
    struct dirent **entries;
    size_t count;
};

#define AUTO_LISTING __attribute__((cleanup(listing_free)))

/* A dir_fd of -1 has no names. path is for errors. */
int listing_read(struct listing *l, int dir_fd, const char *path, struct err *e);
/* These make one from elsewhere. The second tells whether each name comes only once. */
void listing_add(struct listing *l, struct slice name, ino_t ino);
bool listing_sort(struct listing *l);
const struct dirent *listing_find(const struct listing *l, const char *name);
void listing_free(struct listing *l);
