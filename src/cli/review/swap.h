/* swap.h: making a journal's steps in the project, and taking them back. Nothing here deletes or
 * overwrites a file unless its stamp shows that the journal knows it. */
#pragma once

#include "cli/review/journal.h"

/* Makes one staged step. ERR_CONFLICT if what it displaced is not what was checked; the step may
 * then have been made, and must be undone like the others. */
int swap_step(int root_fd, const struct journal *journal, const struct step *step, struct err *e);
/* Takes back whichever steps were made, but for files that have been changed since. */
int swap_undo(int root_fd, const struct journal *journal, struct err *e);
/* Puts the names in all the directories concerned on disk. */
int swap_sync(int root_fd, const struct journal *journal, struct err *e);
/* Removes the temporary files, in any phase but PHASE_SWAPPING. One that may hold the only copy of
 * the user's work gets a visible name instead, and a note. */
int swap_sweep(int root_fd, const struct journal *journal, struct err *e);
