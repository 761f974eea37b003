/* paths.h: the paths in a Dockerfile, by their text alone. */
#pragma once

#include <stdbool.h>

/* Absolute, without ".", ".." or needless slashes. A relative path starts at `directory`. For the
 * caller to free. */
char *paths_clean(const char *directory, const char *path);
/* Whether ".." takes it above where it starts. */
bool paths_climb_out(const char *path);
