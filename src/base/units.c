#include "base/units.h"

#include "base/buf.h"
#include "base/clock.h"
#include "base/mem.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Doubles count exactly up to here. */
static const double LARGEST = 9e15;

static const struct {
    const char *name;
    int64_t ms;
} TIME_UNITS[] = {{"d", DAYS(1)}, {"h", HOURS(1)}, {"m", SECONDS(60)}, {"s", 1000}, {"ms", 1}};

/* Takes digits with an optional fraction, then the letters after them. */
static bool take_quantity(const char **text, double *value, struct slice *unit)
{
    const char *next = *text;
    if (!isdigit((unsigned char)*next))
        return false;
    for (*value = 0; isdigit((unsigned char)*next); next++)
        *value = *value * 10 + (*next - '0');
    if (next[0] == '.' && isdigit((unsigned char)next[1])) {
        double scale = 1;
        for (next++; isdigit((unsigned char)*next); next++) {
            scale *= 10;
            *value += (*next - '0') / scale;
        }
    }
    if (next[0] == ' ' && isalpha((unsigned char)next[1]))
        next++;
    const char *letters = next;
    while (isalpha((unsigned char)*next))
        next++;
    *unit = slice_of(letters, (size_t)(next - letters));
    *text = next;
    return true;
}

static double size_factor(struct slice unit)
{
    static const char prefixes[] = "kmgt";
    struct slice first;
    if (slice_equals_nocase(unit, "b") || !slice_take(&unit, 1, &first))
        return 1;
    const char *found = strchr(prefixes, tolower(first.ptr[0]));
    bool known_suffix = unit.len == 0 || slice_equals_nocase(unit, "b") ||
                        slice_equals_nocase(unit, "i") || slice_equals_nocase(unit, "ib");
    return found && known_suffix ? (double)(KIB(1) << 10 * (found - prefixes)) : 0;
}

int units_parse_size(const char *what, const char *text, uint64_t *bytes, struct err *e)
{
    const char *rest = text;
    double value;
    struct slice unit;
    if (take_quantity(&rest, &value, &unit) && !*rest && size_factor(unit) > 0 &&
        value * size_factor(unit) <= LARGEST) {
        *bytes = (uint64_t)(value * size_factor(unit));
        return 0;
    }
    err_set(e, &ERR_INVALID, "%s: '%.100s' is not a size", what, text);
    return err_remedy(e, "Write a size such as 512M, 2G or 2GiB.");
}

static bool parse_duration(const char *text, double *ms)
{
    size_t next_unit = 0;
    do {
        double value;
        struct slice unit;
        if (!take_quantity(&text, &value, &unit))
            return false;
        if (unit.len == 0 && next_unit == 0 && !*text)
            unit = slice_str("s");
        while (next_unit < ARRAY_LEN(TIME_UNITS) &&
               !slice_equals_nocase(unit, TIME_UNITS[next_unit].name))
            next_unit++;
        if (next_unit == ARRAY_LEN(TIME_UNITS))
            return false;
        *ms += value * (double)TIME_UNITS[next_unit++].ms;
    } while (*text);
    return *ms <= LARGEST;
}

int units_parse_duration(const char *what, const char *text, int64_t *ms, struct err *e)
{
    double total = 0;
    if (parse_duration(text, &total)) {
        *ms = (int64_t)(total * 2 + 1) / 2;
        return 0;
    }
    err_set(e, &ERR_INVALID, "%s: '%.100s' is not a duration", what, text);
    return err_remedy(e, "Write a duration such as 90s, 15m or 1h30m.");
}

int units_parse_signal(const char *what, const char *text, int *number, struct err *e)
{
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    uint64_t given = 0;
    slice_to_u64(slice_str(text), &given);
    for (int candidate = 1; candidate < NSIG; candidate++) {
        const char *known = sigabbrev_np(candidate);
        if (given == (uint64_t)candidate || (known && strcasecmp(known, name) == 0)) {
            *number = candidate;
            return 0;
        }
    }
    err_set(e, &ERR_INVALID, "%s: '%.100s' is not a signal", what, text);
    return err_remedy(e, "Write a name or a number, such as TERM, KILL or 15.");
}

struct unit_text units_size(uint64_t bytes)
{
    static const char units[] = "BKMGTPE";
    size_t unit = 0;
    double value = (double)bytes;
    for (; value >= 1024; unit++)
        value /= 1024;
    struct unit_text out;
    snprintf(out.text, sizeof out.text, "%.*f%c", value == (double)(int)value ? 0 : 1, value,
             units[unit]);
    return out;
}

struct unit_text units_duration(int64_t ms)
{
    size_t unit = 0;
    while (unit + 1 < ARRAY_LEN(TIME_UNITS) && ms < TIME_UNITS[unit].ms)
        unit++;
    struct unit_text out;
    int at = snprintf(out.text, sizeof out.text, "%" PRId64 "%s", ms / TIME_UNITS[unit].ms,
                      TIME_UNITS[unit].name);
    int64_t rest = ms % TIME_UNITS[unit].ms;
    if (unit + 1 < ARRAY_LEN(TIME_UNITS) && rest >= TIME_UNITS[unit + 1].ms)
        snprintf(out.text + at, sizeof out.text - (size_t)at, "%" PRId64 "%s",
                 rest / TIME_UNITS[unit + 1].ms, TIME_UNITS[unit + 1].name);
    return out;
}
