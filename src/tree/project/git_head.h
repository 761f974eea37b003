/* git_head.h: the little that we read of a git directory without git. No link is followed. */
#pragma once

#include "base/buf.h"

struct git_id {
    char hex[65]; /* empty for none */
};

struct git_id git_id_parse(struct slice text);
/* The commit that HEAD leads to. None on a branch without commits, or if refs are not files. */
struct git_id git_head_read(int git_dir_fd);
/* Whether this path within objects/ is that of a loose object or a pack. */
bool git_is_object_file(const char *path);
/* Appends a regular file at a clean path beneath dir_fd. Failures return -1 and set errno. */
int project_read_file(int dir_fd, const char *path, struct buf *out);
