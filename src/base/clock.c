#include "base/clock.h"

#include <stdio.h>
#include <time.h>

static int64_t read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return SECONDS(now.tv_sec) + now.tv_nsec / 1000000;
}

int64_t clock_wall_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

int64_t clock_steady_ms(void)
{
    return read_ms(CLOCK_MONOTONIC);
}

struct timestamp clock_format(int64_t wall_ms)
{
    /* A box can give a file any time at all; the format has room for years 1970 to 9999. */
    const int64_t last = 253402300799999;
    wall_ms = wall_ms < 0 ? 0 : wall_ms > last ? last : wall_ms;
    struct timestamp out;
    struct tm parts;
    time_t seconds = wall_ms / 1000;
    size_t at = strftime(out.text, sizeof out.text, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(out.text + at, sizeof out.text - at, ".%03dZ", (int)(wall_ms % 1000));
    return out;
}
