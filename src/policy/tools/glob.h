/* glob.h: patterns for arguments and results. `*` is any text without '/', `**` any text, `?` one
 * byte and `#` one digit; a backslash makes the next character plain. */
#pragma once

#include "base/buf.h"

enum { GLOB_MAX_PATTERN = 255, GLOB_MAX_TEXT = 64 * 1024 };

/* The time is at most the product of the two lengths. What is too long matches nothing. */
bool glob_matches(const char *pattern, struct slice text);
