/* own_files.h: what hutch itself writes in a box, so that it can be kept out of an image.
 *
 * In a text file that the box writes too, hutch's part runs from a line that starts with OWN_BEGIN
 * to one that starts with OWN_END, or to the end. A line that it has replaced is kept there, after
 * OWN_WAS. An account, which can have no comment, is marked within its line. */
#pragma once

#include "base/buf.h"

#include <sys/stat.h>

#define OWN_BEGIN "# Written by hutch"
#define OWN_END "# End of what hutch wrote."
#define OWN_WAS "# was: "
#define OWN_ACCOUNT ":added by hutch:" /* the comment column in /etc/passwd */
#define OWN_GROUP ":hutch:"            /* the password column in /etc/group */

enum { OWN_MAX_FILE = 8 * 1024 * 1024 };

enum own_kind {
    OWN_NOT,
    OWN_ALWAYS,    /* with all that is beneath it */
    OWN_DIRECTORY, /* one that hutch puts files in */
    OWN_SHARED,    /* if it is a regular file, own_part_undo() tells */
};

/* The path is from the root, without the first slash. */
enum own_kind own_path_kind(const char *path);
/* The times for a directory that hutch has just made or given to `owner`. Their nanoseconds mark it
 * as hutch's until the box changes its entries or its owner. */
void own_directory_mark(uid_t owner, struct timespec now, struct timespec out[2]);
/* Whether a directory differs from `before` (no directory, if it is new) only through hutch. It
 * then belongs in an image only on the way to something else. */
bool own_directory(const char *path, const struct stat *now, const struct stat *before,
                   bool is_empty);
/* False if the file has nothing of hutch's. Otherwise appends what it would hold without that,
 * which is nothing if hutch wrote all of it. */
bool own_part_undo(const char *path, struct slice content, struct buf *out);
