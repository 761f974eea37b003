/* moment.h: a point in time as people write it. */
#pragma once

#include "base/err.h"

#include <stdint.h>

/* A time of RFC 3339, a date (its start, in UTC), or a duration (that long before `now`). Both
 * numbers are milliseconds since 1970. `what` names the option or parameter for the error. */
int moment_parse(const char *what, const char *text, int64_t now, int64_t *ms, struct err *e);
