/* baseline.h: the CLI's own record of a project: which directory it is, and what that held. The
 * daemon knows it only by its id, so it can never choose a path on the host. */
#pragma once

#include "cli/project/contents.h"
#include "cli/project/workroom.h"

/* Start one zeroed. */
struct baseline {
    struct workroom room; /* its name is the id */
    char *directory;      /* absolute, without links */
    char *git_dir;        /* the common one, if commits can come back; otherwise NULL */
    struct manifest manifest;
    struct content_index contents;
    /* For one box: each file as it was last applied, and as `head` the tip that was last taken. */
    struct manifest applied;
};

/* Opens the newest baseline of this directory, or leaves `out` closed. */
void baseline_find_earlier(const char *directory, struct workroom *out);
/* Once its contents are written. `manifest` is b->manifest as bytes. */
int baseline_save(const struct baseline *b, struct slice manifest, struct err *e);
/* Ties a box to it for good. */
int baseline_pin(const struct baseline *b, const char *box, struct err *e);
/* The one that this box is tied to or else, as for a fork, the one that the daemon names. */
int baseline_open(const char *box, const char *named, struct baseline *out, struct err *e);
/* NULL if it is not known here. For the caller to free. */
char *baseline_directory(const char *box, const char *named);

/* Writes the content of an entry of `manifest` or `applied`. */
int baseline_copy(const struct baseline *b, const struct manifest_entry *entry, int out_fd,
                  struct err *e);
/* Keeps the content, read from fd, of an entry that is to be in `applied`. */
int baseline_keep_applied(const struct baseline *b, const struct manifest_entry *entry, int fd,
                          struct err *e);
int baseline_save_applied(const struct baseline *b, const char *box, struct err *e);
void baseline_close(struct baseline *b);
