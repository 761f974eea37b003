/* host_git.h: the host's git, run only in a repository of our own making, whose configuration we
 * wrote. So no setting of a project's or a box's can make it run a program, and it writes nowhere
 * else. The project's objects are borrowed as an alternate. */
#pragma once

#include "cli/project/workroom.h"

#define GIT_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Zeroed members mean no input, and output that is dropped. */
struct git_io {
    struct slice input;
    int input_fd;
    struct buf *output;
    int output_fd;
};

/* NULL if there is none. Not by PATH, on which direnv and virtualenvs put directories of the
 * project. */
const char *host_git_path(void);
/* Makes an empty repository. */
int host_git_init(struct workroom *out, struct err *e);
/* Replaces its configuration. `settings` is ours, never a project's. */
int host_git_configure(const struct workroom *repo, bool sha256, const char *settings,
                       struct err *e);
int host_git_borrow(const struct workroom *repo, const char *git_dir, struct err *e);
int host_git_run(const struct workroom *repo, const char *const *args, struct git_io io,
                 struct err *e);
/* `git config` with the caller's own files and with those of git_dir, which may be NULL. It only
 * reads. */
int host_git_read_config(const char *git_dir, const char *const *args, struct buf *output,
                         struct err *e);
