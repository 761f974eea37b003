/* review.h: a box's changes, and what diff and apply have found out about each. */
#pragma once

#include "cli/args.h"
#include "cli/project/changes.h"
#include "cli/review/desk.h"
#include "cli/review/stamp.h"

#define AUTO_REVIEW __attribute__((cleanup(review_close)))

enum verdict {
    VERDICT_TAKE,
    VERDICT_PRESENT, /* the user's file is that already */
    VERDICT_CONFLICT,
};

struct review_file {
    const char *path;
    enum file_kind before, after;
    struct stamp old, new; /* those two sides, with git's modes */
    bool chosen;
    bool named; /* by its exact path */

    const char *runnable; /* what it is, if it can run by itself */
    bool barred;          /* some file system would take it for part of `.git` */

    enum verdict verdict;
    const char *conflict; /* what the user has done, to follow the path in a sentence */
    struct stamp yours;
    size_t anchor_len;   /* of the deepest directory above it that the user has */
    struct stamp result; /* what is to be written, with git's mode */
    bool merged;         /* then the content is review_merged_name() in the scratch */
    int markers;         /* conflicts that the merge has marked in it */

    bool binary;
    const char *unseen; /* why it matters that a patch cannot show it */
    uint64_t added, removed;
};

/* Start one as REVIEW_INIT. */
struct review {
    struct project_changes changes;
    struct review_file *files; /* in step with changes.items */
    size_t count;
    bool whole;     /* no path was given */
    json_t *scopes; /* the paths that were, from the top of the project */
    struct scratch scratch;
    bool sha256; /* names the repository's objects */
};

#define REVIEW_INIT ((struct review){.scratch.fd = -1})

/* Opens the box that the first operand names, chooses the paths that the others name, and marks
 * the files that run by themselves. */
int review_open(struct conn *conn, const struct args *args, struct review *r, struct err *e);
void review_close(struct review *r);

/* files are sorted by path. NULL if it is not among them. */
struct review_file *review_find(struct review_file *files, size_t count, const char *path);
/* A descriptor for one side's content, or a link's target. */
int review_read(const struct review *r, const struct review_file *file, bool after, struct err *e);
/* Copies one side into the scratch; a side that is absent, as an empty file. */
int review_copy(const struct review *r, const struct review_file *file, bool after,
                const char *name, struct err *e);
/* For the caller to free. */
char *review_merged_name(const struct review *r, const struct review_file *file);
/* added, deleted or modified. */
const char *review_status(const struct review_file *file);
mode_t review_git_mode(enum file_kind kind);
