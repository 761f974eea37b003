/* variable.h: the caller's environment, where an empty variable counts as one that is not set. */
#pragma once

#include <stdlib.h>

static inline const char *variable_or(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}
