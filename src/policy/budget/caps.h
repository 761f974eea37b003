/* caps.h: the caps of a budget, as people write them and as they are counted. */
#pragma once

#include "policy/shape.h"

/* Counted in billionths of a dollar, calls, calls, milliseconds and bytes. */
enum cap { CAP_USD, CAP_TOOL_CALLS, CAP_RETRIES, CAP_TIME, CAP_NET, CAP_COUNT };

#define CAP_NONE INT64_MAX
/* No cap or charge is larger, and totals stop there, so a sum of two never overflows. */
#define CAP_MOST (INT64_C(1) << 61)

extern const char *const CAP_NAMES[CAP_COUNT];

/* Of a budget that has passed BUDGET_SHAPE, or NULL. CAP_NONE if it has no such cap. */
int64_t cap_read(const json_t *budget, enum cap cap);
/* As the API has it: dollars, calls, seconds or bytes. Null for CAP_NONE. */
json_t *cap_json(enum cap cap, int64_t amount);

struct cap_text {
    char text[48];
};
/* As --budget takes it, such as 0.25, 2h or 5G. */
struct cap_text cap_format(enum cap cap, int64_t amount);

/* Checks a request's `budget`, which may be NULL, and copies it without its null members. With
 * `may_lift`, a cap may also be "none", which cap_read() takes for CAP_NONE. */
json_t *caps_check(const json_t *given, bool may_lift, struct err *e);
/* Adds the caps of text such as usd=5,time=2h to an object. */
int caps_parse(const char *text, bool may_lift, json_t *into, struct err *e);

/* Gives a revision those of a request, over any that it has. */
int caps_ask(const json_t *given, json_t *revision, struct err *e);
/* Refuses a cap that the request has put above its profile's. */
int caps_hold_to_profile(const json_t *profile, const json_t *revision, struct err *e);
/* The lower of the manifest's ceiling and the principal's. The manifest may be NULL. */
int64_t cap_ceiling(const json_t *manifest, const char *principal, enum cap cap);
