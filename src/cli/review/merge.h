/* merge.h: three-way merges of files that both the user and the box have changed. */
#pragma once

#include "cli/review/review.h"

/* Whether a file in conflict is of a kind that merge_file() could try. */
bool merge_is_possible(const struct review_file *file);
/* Merges into the scratch. Afterwards the file is no longer in conflict, though it may have
 * `markers`, unless it is not text. */
int merge_file(struct review *r, struct review_file *file, struct err *e);
