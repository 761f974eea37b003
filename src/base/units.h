/* units.h: sizes, durations and signal names as people write them. `what` names the option or
 * field for the error. */
#pragma once

#include "base/err.h"

#include <stdint.h>

/* 4096, 512m, 1.5G, 2GiB, 2gb: in any case, and always powers of 1024. */
int units_parse_size(const char *what, const char *text, uint64_t *bytes, struct err *e);
/* 90 (seconds), 250ms, 90s, 1.5h, 1h30m, 7d. */
int units_parse_duration(const char *what, const char *text, int64_t *ms, struct err *e);
/* TERM, sigterm or 15. */
int units_parse_signal(const char *what, const char *text, int *number, struct err *e);

struct unit_text {
    char text[40];
};
/* Such as 256M or 1.5G; rounded to one decimal. */
struct unit_text units_size(uint64_t bytes);
/* Such as 250ms or 1h30m; the two largest units. */
struct unit_text units_duration(int64_t ms);
