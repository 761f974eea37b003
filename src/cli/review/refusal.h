/* refusal.h: the reasons for which apply takes nothing. */
#pragma once

#include "cli/review/review.h"

/* Whether the file runs by itself, and the command line does not say to take it. */
bool refusal_lacks_consent(const struct review_file *file, const struct args *args);
/* For files that have their verdicts. Returns 0 if nothing stands in the way. Otherwise it names
 * each file that does, prints the error, and returns the exit status; or it fails with -1. */
int refusal_check(const struct review *r, const struct args *args, struct err *e);
