#include "wire/moment.h"

#include "base/buf.h"
#include "base/clock.h"
#include "base/units.h"

#include <ctype.h>
#include <time.h>

static bool take_number(struct slice *in, const char *before, size_t digits, int most, int *out)
{
    struct slice text;
    uint64_t number;
    if (!slice_skip(in, before) || !slice_take(in, digits, &text) || !slice_to_u64(text, &number))
        return false;
    *out = (int)number;
    return *out <= most;
}

static bool take_date(struct slice *in, int64_t *ms)
{
    int year, month, day;
    if (!take_number(in, "", 4, 9999, &year) || !take_number(in, "-", 2, 12, &month) ||
        !take_number(in, "-", 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *ms = SECONDS(timegm(&date));
    return date.tm_mon == month - 1; /* or there is no such day */
}

static bool add_time(struct slice in, int64_t *ms)
{
    int hour, minute, second, digit;
    if (!(slice_skip(&in, "T") || slice_skip(&in, "t") || slice_skip(&in, " ")) ||
        !take_number(&in, "", 2, 23, &hour) || !take_number(&in, ":", 2, 59, &minute) ||
        !take_number(&in, ":", 2, 60, &second))
        return false;
    *ms += HOURS(hour) + SECONDS(minute * 60 + second);
    if (slice_skip(&in, "."))
        for (int64_t worth = 100; in.len && isdigit(*in.ptr); worth /= 10)
            *ms += take_number(&in, "", 1, 9, &digit) ? digit * worth : 0;
    if (slice_equals_nocase(in, "Z"))
        return true;
    bool is_behind = slice_skip(&in, "-");
    if (!take_number(&in, is_behind ? "" : "+", 2, 23, &hour) ||
        !take_number(&in, ":", 2, 59, &minute))
        return false;
    *ms += (is_behind ? 1 : -1) * (HOURS(hour) + SECONDS(minute * 60));
    return in.len == 0;
}

int moment_parse(const char *what, const char *text, int64_t now, int64_t *ms, struct err *e)
{
    struct slice rest = slice_str(text);
    if (take_date(&rest, ms) && (!rest.len || add_time(rest, ms)))
        return 0;
    if (units_parse_duration(what, text, ms, e) == 0) {
        *ms = now - *ms;
        return 0;
    }
    err_set(e, &ERR_INVALID, "%s must be a time or a duration, not '%.100s'", what, text);
    return err_remedy(e, "Write it like 2030-01-02T03:04:05Z, 2030-01-02 or 15m.");
}
