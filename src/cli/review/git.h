/* git.h: the host's git, with no hook, filter, monitor, pager or network, and with limits on its
 * memory and time. It never has a work tree, and it sees a box's files only as numbered copies. */
#pragma once

#include "cli/review/desk.h"

extern const struct err_kind ERR_NO_GIT;

enum git_place {
    GIT_IN_SCRATCH,    /* a bare repository, with no settings but ours */
    GIT_READ_SETTINGS, /* the caller's, unchanged: only for commands that print them */
    GIT_IN_REPOSITORY, /* the user's, as its owner: only for commands about refs */
};

struct git_call {
    enum git_place place;
    const char *git_dir;     /* unless in the scratch */
    const char *const *argv; /* what follows `git`, ended by NULL */
    int input_fd;            /* read from its start; 0 for none */
    int highest_success;     /* of the exit statuses */
    const char *failure;     /* begins the error, which git's own words end */
    int status;              /* set by the call */
};

#define GIT_ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Makes the scratch a repository, in which names that end in .text are compared as text, and those
 * that end in .data as binary. */
int git_prepare(const struct scratch *scratch, bool sha256, struct err *e);
/* Returns a descriptor that reads its whole output. */
int git_run(const struct scratch *scratch, struct git_call *call, struct err *e);
/* Appends the output; ERR_TOO_LARGE beyond the ceiling. */
int git_read(const struct scratch *scratch, struct git_call *call, struct buf *out, struct err *e);
