/* project.h: the file operations for a box's --project, FILL and CHANGES. */
#pragma once

#include "guest/file_call.h"
#include "tree/project/archive.h"
#include "tree/project/manifest.h"

file_handler file_op_fill, file_op_changes;

/* Adds the box's new commits to the archive and to its summary. Leaves *tip alone if it has none.
 */
int project_send_commits(const struct manifest *manifest, int root_fd, struct archive *archive,
                         struct buf *summary, struct git_id *tip, struct err *e);
