/* commits.h: the commits that a box has made, checked in the scratch before any object of theirs
 * reaches the user's repository. */
#pragma once

#include "cli/review/review.h"

#define AUTO_COMMITS __attribute__((cleanup(commits_free)))

enum { COMMITS_LISTED = 10 };

/* Start one zeroed. */
struct commits {
    uint64_t count;
    json_t *newest;            /* up to COMMITS_LISTED of {id, subject} */
    struct review_file *files; /* those in which the tip differs from the base, marked */
    size_t file_count;
    struct buf listing; /* git's, which the files' paths point into */
    char pack[80];      /* in the scratch, without its suffix; empty if there is no new object */
};

/* The review must have a tip. */
int commits_check(const struct review *r, struct commits *out, struct err *e);
void commits_free(struct commits *commits);
