/* executable.h: finding a program on this machine. */
#pragma once

#include <stdbool.h>

/* Whether it is a regular file that we may execute. */
bool executable_is_at(const char *path);
/* The first in a list such as PATH, whose relative entries are passed over. For the caller to free;
 * NULL if there is none. */
char *executable_find(const char *directories, const char *name);
