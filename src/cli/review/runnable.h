/* runnable.h: which of some changed files could run on the host without the user's running them. */
#pragma once

#include "cli/review/review.h"

struct survey {
    const char *directory; /* the project's, absolute and without links */
    const struct scratch *scratch;
    struct review_file *files; /* sorted by path */
    size_t count;
    /* A descriptor for a side that is not absent. */
    int (*read)(const void *context, const struct review_file *file, bool after, struct err *e);
    const void *context;
    bool sha256; /* set: the project's repository says so */
};

/* Sets each file's `runnable` and `barred`. */
int runnable_mark(struct survey *s, struct err *e);
