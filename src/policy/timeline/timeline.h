/* timeline.h: the manifest's `events`. */
#pragma once

#include "json/json.h"

struct timeline_settings {
    int64_t keep; /* in milliseconds */
    int64_t most;
    int64_t burst, rate; /* of one type, from one box: at once, and then each second */
    bool replay;
};

/* With the defaults filled in. The manifest may be NULL. */
struct timeline_settings timeline_settings_of(const json_t *manifest);
