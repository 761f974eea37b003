/* search_path.h: the PATH of a box with toolchains. */
#pragma once

#include "cli/grants.h"

/* Start one with three empty buffers. Each holds directories with a colon after each. */
struct search_path {
    struct buf first, last; /* around the caller's own PATH, unless that has them */
    struct buf left_out;    /* what the box lacks of the caller's PATH, within the home */
};

/* Whether every `host` box has this path. */
bool search_path_is_system(const char *path);
/* Whether the caller's PATH has a directory within this one. */
bool search_path_enters(const char *directory);
/* The caller's PATH in its order, less what the box lacks, plus the box's own directories. */
json_t *search_path_make(struct search_path *path, const struct grants *grants, const char *home);
