/* stage.h: the new files of an apply, made in the project under their temporary names. */
#pragma once

#include "cli/review/journal.h"
#include "cli/review/review.h"

/* Returns once all are on disk, and each step's `new` is the stamp of its own. A file that replaces
 * another has that one's permissions, ACL and owner; the rest follow the umask and the directory.
 */
int stage_all(const struct review *r, struct journal *journal, struct err *e);
