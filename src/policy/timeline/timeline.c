#include "policy/timeline/timeline.h"

#include "base/clock.h"
#include "policy/part.h"

static const struct shape KEEP = {SHAPE_DURATION, .max = 100.0 * 365 * 24 * 3600};
static const struct shape MOST = {SHAPE_INTEGER, .min = 10, .max = 1e12};
static const struct shape COUNT = {SHAPE_INTEGER, .min = 1, .max = 1e9};
static const struct field FIELDS[] = {
    {"keep", &KEEP, "How long an event is kept: 30d.", false},
    {"max", &MOST, "How many are kept, however young: no limit.", false},
    {"burst", &COUNT, "Events of one type from one box that are kept at once: 5000.", false},
    {"rate", &COUNT, "How many more are kept each second, the rest being counted: 100.", false},
    {"replay", &SWITCH_SHAPE, "Whether what `hutch replay` needs is kept for new boxes: true.",
     false},
    {0},
};
const struct shape EVENTS_SHAPE = {SHAPE_RECORD, .fields = FIELDS};

static int64_t number_or(const json_t *events, const char *key, int64_t usual)
{
    const json_t *given = json_object_get(events, key);
    return given ? (int64_t)json_number_value(given) : usual;
}

struct timeline_settings timeline_settings_of(const json_t *manifest)
{
    const json_t *events = json_object_get(manifest, "events");
    const json_t *keep = json_object_get(events, "keep");
    return (struct timeline_settings){
        .keep = keep ? shape_ms(keep) : DAYS(30),
        .most = number_or(events, "max", INT64_MAX),
        .burst = number_or(events, "burst", 5000),
        .rate = number_or(events, "rate", 100),
        .replay = !json_is_false(json_object_get(events, "replay")),
    };
}
