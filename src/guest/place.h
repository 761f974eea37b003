/* place.h: writing hutch's own files, in a worker that has the guest's rights. The first write may
 * give those up, for the rights of whoever owns a directory on the way. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <sys/types.h>

/* Follows no link, and enters no mount. A path that ends in a slash is a directory to make. */
int place_file(const char *path, struct slice content, mode_t mode, struct err *e);
/* The same, after following the links that stay within /etc. */
int place_in_etc(const char *path, struct slice content, struct err *e);
/* Appends a regular file, wherever links lead; nothing if there is none. Fails if it is too long.
 */
int place_read(const char *path, struct buf *out, struct err *e);
/* The same, without hutch's part. Returns 1 if it had one. */
int place_read_theirs(const char *path, struct buf *out, struct err *e);
/* Marks a directory as hutch's, as wire/own_files.h describes. */
void place_mark(int dir_fd, const char *path);
/* Ends the last line, if there is one that has no end. */
void place_end_line(struct buf *text);

/* GUEST_PLACE_APT_SOURCES. */
int place_apt_sources(const char *path, struct slice callers, struct err *e);
