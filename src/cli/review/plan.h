/* plan.h: the chosen changes against the user's files as they are now. Nothing here writes. */
#pragma once

#include "cli/review/journal.h"
#include "cli/review/review.h"

/* Gives each chosen file its verdict. */
int plan_check(struct review *r, struct err *e);
/* Sets the file's result from this content: it is executable as the box made it, or else as the
 * user has it. The verdict becomes VERDICT_TAKE or VERDICT_PRESENT. */
void plan_accept(struct review_file *file, const struct stamp *content);
/* The steps for the files that are to be taken. None may be in conflict. */
int plan_steps(struct review *r, struct journal *out, struct err *e);
