/* reach.h: the host's paths that a box may have written: the working directory, and what
 * mirrors_distrust() was given. Private to this folder. */
#pragma once

#include <stdbool.h>

#define REACH_TEXT "the working directory, --out or a writable --mount"

const char *reach_home(void);
/* Whether the path leads into one of them or through one. A relative path starts at /. */
bool reach_includes(const char *path);
