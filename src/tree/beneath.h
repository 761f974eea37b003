/* beneath.h: paths that stay beneath a root and pass through no link. Private to this folder. */
#pragma once

#include "base/err.h"
#include "wire/tar.h"

struct beneath_path {
    char text[TAR_MAX_PATH + 1]; /* without ".", ".." or needless slashes; empty for the root */
    size_t parent_len;           /* of the part before the last slash */
    const char *name;            /* the last component, within text */
};

/* Takes a name of at most TAR_MAX_PATH bytes. An absolute one, or "..", is ERR_ESCAPE. */
int beneath_parse(const char *name, struct beneath_path *out, struct err *e);
/* An O_PATH descriptor for the directory at a parsed path. A link on the way is ERR_ESCAPE.
 * Unless `made` is NULL, makes the directories that are missing and adds their number to it. */
int beneath_open(int root_fd, struct slice path, uint64_t *made, struct err *e);
