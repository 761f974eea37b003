/* choose.h: the PATH operands of diff and apply. */
#pragma once

#include "cli/review/review.h"

/* Sets `whole`, and each file's `chosen` and `named`. paths is ended by NULL. A path that is
 * neither changed nor in the project is an error. */
int choose_paths(struct review *r, const char *const *paths, struct err *e);
/* Whether a change to this path would have been chosen. */
bool choose_covers(const struct review *r, const char *path);
