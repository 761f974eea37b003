/* clock.h: time in milliseconds. */
#pragma once

#include <stdint.h>

#define SECONDS(n) ((int64_t)(n)*1000)
#define HOURS(n) (SECONDS(n) * 3600)
#define DAYS(n) (HOURS(n) * 24)

/* Since 1970: for deadlines and records that outlive a process. */
int64_t clock_wall_ms(void);
/* Never jumps: for durations and timeouts. */
int64_t clock_steady_ms(void);

struct timestamp {
    char text[32];
};
/* RFC 3339 in UTC, such as 2030-01-02T03:04:05.678Z. */
struct timestamp clock_format(int64_t wall_ms);
