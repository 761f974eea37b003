#include "policy/budget/caps.h"

#include "base/mem.h"
#include "base/units.h"
#include "policy/part.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t BILLION = 1000000000;

const char *const CAP_NAMES[CAP_COUNT] = {"usd", "tool_calls", "retries", "time", "net"};

static const struct shape DOLLARS = {SHAPE_NUMBER, .max = 1e6};
static const struct shape CALLS = {SHAPE_INTEGER, .max = 1e9};
static const struct shape TIME = {SHAPE_DURATION, .max = 36500.0 * 86400};
static const struct shape BYTES = {.kind = SHAPE_SIZE};
static const struct field BUDGET_FIELDS[] = {
    {"usd", &DOLLARS, "Dollars, on models and other priced APIs.", false},
    {"tool_calls", &CALLS, "Calls of brokered tools.", false},
    {"retries", &CALLS, "Repeats of a tool call that has failed.", false},
    {"time", &TIME, "Time for which boxes run, added up.", false},
    {"net", &BYTES, "Bytes through the door, in both directions.", false},
    {0},
};
const struct shape BUDGET_SHAPE = {SHAPE_RECORD, .definition = "budget", .fields = BUDGET_FIELDS};

static bool is_none(const json_t *value)
{
    return slice_equals(json_slice(value), "none");
}

int64_t cap_read(const json_t *budget, enum cap cap)
{
    const json_t *value = json_object_get(budget, CAP_NAMES[cap]);
    if (!value || json_is_null(value) || (json_is_string(value) && is_none(value)))
        return CAP_NONE;
    if (cap == CAP_USD) {
        double dollars = json_number_value(value);
        return (int64_t)(dollars * 2e9 + 1) / 2;
    }
    if (cap == CAP_TIME)
        return shape_ms(value);
    return (int64_t)min_u64(shape_bytes(value), CAP_MOST);
}

json_t *cap_json(enum cap cap, int64_t amount)
{
    if (amount == CAP_NONE)
        return json_null();
    if (cap == CAP_USD)
        return amount % BILLION ? json_real((double)amount / 1e9) : json_integer(amount / BILLION);
    return cap == CAP_TIME ? json_thousandths((uint64_t)amount) : json_integer(amount);
}

struct cap_text cap_format(enum cap cap, int64_t amount)
{
    struct cap_text out;
    if (amount == CAP_NONE) {
        snprintf(out.text, sizeof out.text, "none");
    } else if (cap == CAP_USD) {
        int len = snprintf(out.text, sizeof out.text, "%" PRId64 ".%09" PRId64, amount / BILLION,
                           amount % BILLION);
        while (out.text[len - 1] == '0')
            len--;
        out.text[len - (out.text[len - 1] == '.')] = 0;
    } else if (cap == CAP_TIME || cap == CAP_NET) {
        snprintf(out.text, sizeof out.text, "%s",
                 (cap == CAP_TIME ? units_duration(amount) : units_size((uint64_t)amount)).text);
    } else {
        snprintf(out.text, sizeof out.text, "%" PRId64, amount);
    }
    return out;
}

json_t *caps_check(const json_t *given, bool may_lift, struct err *e)
{
    if (!given || json_is_null(given))
        return json_object();
    AUTO_JSON json_t *caps = json_copy((json_t *)given);
    AUTO_JSON json_t *lifted = json_object();
    for (enum cap cap = 0; cap < CAP_COUNT; cap++) {
        json_t *value = json_object_get(given, CAP_NAMES[cap]);
        bool lifts = may_lift && json_is_string(value) && is_none(value);
        if (lifts)
            json_object_set(lifted, CAP_NAMES[cap], value);
        if (lifts || json_is_null(value))
            json_object_del(caps, CAP_NAMES[cap]);
    }
    if (shape_check(&BUDGET_SHAPE, caps, "budget", NULL, e) < 0)
        return NULL;
    json_object_update(caps, lifted);
    return json_incref(caps);
}

static json_t *value_of(struct slice text)
{
    uint64_t whole;
    if (slice_to_u64(text, &whole) && whole <= INT64_MAX)
        return json_integer((json_int_t)whole);
    char digits[32], *end = digits;
    bool is_decimal = slice_to_str(text, digits, sizeof digits) && *digits &&
                      !digits[strspn(digits, "0123456789.")];
    double number = is_decimal ? strtod(digits, &end) : 0;
    return is_decimal && !*end ? json_real(number) : json_lossy(text);
}

int caps_parse(const char *text, bool may_lift, json_t *into, struct err *e)
{
    struct slice list = slice_str(text), item, name;
    for (bool more = true; more;) {
        more = slice_split(&list, ',', &item);
        if (!slice_split(&item, '=', &name)) {
            err_set(e, &ERR_USAGE, "a budget is a list of NAME=AMOUNT, which '%.100s' is not",
                    text);
            return err_remedy(e, "Write some of usd=5,tool_calls=200,retries=3,time=2h,net=5G.");
        }
        AUTO_JSON json_t *key = json_lossy(name);
        json_object_set_new(into, json_string_value(key), value_of(item));
    }
    AUTO_JSON json_t *checked = caps_check(into, may_lift, e);
    return checked ? 0 : -1;
}
