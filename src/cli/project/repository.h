/* repository.h: a git repository in a project, and the plain one that the box gets in its place,
 * whether it was a clone, a linked worktree or a submodule. The project is only read. */
#pragma once

#include "cli/project/git_config.h"
#include "cli/project/workroom.h"
#include "tree/project/archive.h"
#include "tree/project/manifest.h"

#define AUTO_REPOSITORY __attribute__((cleanup(repository_close)))

/* Start one zeroed. */
struct repository {
    char *git_dir, *common_dir; /* verified; NULL if this is no repository */
    char *prefix;               /* if the project is a subdirectory of the work tree */
    struct workroom copy;       /* the refs and the index, as the box is to get them */
    struct buf settings;        /* a listing */
    struct buf rules;        /* info/exclude and, with a prefix, those of the directories above */
    struct manifest tracked; /* only the paths count */
    struct buf withheld;     /* tracked paths that the box lacks, each ended by NUL */
    struct git_id head;
};

/* For a directory, absolute and without links, that may have a `.git`. If that leads to a
 * repository which does not name this directory as its own, there is a warning and no repository.
 */
int repository_open(const char *work_tree, const char *project, struct repository *out,
                    struct err *e);
/* For a project without one: a repository that has it as a tracked subdirectory. The box gets one
 * commit of that subdirectory, since the history would show it the rest. */
int repository_open_above(const char *project, struct repository *out, struct err *e);
/* Writes it at `path`. Notes its object files in `objects`, unless that is NULL. */
int repository_pack(struct repository *r, const struct git_user *user, const char *path,
                    struct archive *archive, struct manifest *objects, struct err *e);
void repository_close(struct repository *r);

/* Between the files of this module. */
/* 1 if it is verified, 0 if not, or -1. */
int repository_locate(const char *work_tree, const char *project, struct repository *r,
                      struct err *e);
int repository_copy_state(struct repository *r, struct err *e);
int repository_read_tracked(struct repository *r, struct err *e);
bool repository_has_setting(const struct repository *r, const char *key, const char *value);
int repository_read(const char *directory, const char *path, struct buf *out);
/* Visits a file or a tree, following no link. */
typedef int repository_visitor(void *context, int dir_fd, const char *name, const char *path,
                               const struct stat *st, struct err *e);
int repository_visit(int dir_fd, const char *name, const char *path, repository_visitor *visit,
                     void *context, struct err *e);
