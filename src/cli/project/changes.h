/* changes.h: what a box has done to its --project, staged in a private directory on the host.
 *
 * Which directory the project is, and what it held at the start, come from the CLI's own record and
 * never from the daemon or the box. All on the `after` side is hostile, but is already known to be
 * plain files and links beneath after_fd, with clean relative paths. Nothing under a `.git`,
 * nothing that was hidden from the box, and no new file that is ignored is among the changes. */
#pragma once

#include "cli/conn.h"
#include "wire/launcher.h"

enum file_kind { FILE_ABSENT, FILE_PLAIN, FILE_EXECUTABLE, FILE_LINK };

struct project_change {
    char *path;
    enum file_kind before, after;
};

/* Start one zeroed. */
struct project_changes {
    char box[BOX_ID_SIZE];
    char *name; /* the box's, or NULL */
    bool box_has_ended;
    char *directory; /* the project's, on the host */
    int directory_fd;
    int after_fd;
    struct project_change *items; /* sorted by path */
    size_t count;

    /* Set if the project is a git repository, and the box has made commits. */
    char *git_dir;     /* the host's common one, verified */
    char *base_commit; /* HEAD at the start; NULL if there was none */
    char *tip;   /* in hexadecimal: the box's HEAD or, if that is not new, its latest branch */
    int pack_fd; /* a git pack of the objects that the box added, or -1 */

    struct project_record *record;
};

/* The boxes that run with a project or have left changes: the daemon's Project objects, each with
 * its `directory`, or null if that is not known here. */
json_t *project_list(struct conn *conn, struct err *e);
/* For a box that runs, as its files are now; otherwise as they were at its end. One that has left
 * nothing has no changes, an empty `directory` and no descriptors. Warns of what cannot come back.
 */
int project_changes_open(struct conn *conn, const char *box, struct project_changes *out,
                         struct err *e);
/* One side of a change that is not FILE_ABSENT: a descriptor that reads a file's content, or a
 * link's target, from the start. */
int project_change_read(const struct project_changes *changes, size_t index, bool after,
                        struct err *e);
/* These were applied: their `after` side is the `before` side from now on, for this box. */
int project_changes_settle(struct conn *conn, struct project_changes *changes,
                           const size_t *indexes, size_t count, bool commits_taken, struct err *e);
void project_changes_close(struct project_changes *changes);
