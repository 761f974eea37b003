/* repository.h: what one of the user's git repositories is set up to run. */
#pragma once

#include "cli/review/reach.h"

/* If the absolute path is the top of a work tree, returns true and marks that repository's hooks,
 * the files that its settings include, and the programs that they name. */
bool repository_mark(struct reach *reach, const char *top, bool *sha256);
