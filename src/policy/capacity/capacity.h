/* capacity.h: the manifest's `capacity`. */
#pragma once

#include "json/json.h"

enum { CAPACITY_MOST_SPARES = 128 };

struct capacity_settings {
    uint64_t boxes;       /* at once; 0 if only the machine limits them */
    uint64_t free_memory; /* that no new box may eat into */
    uint64_t queue;       /* requests that may wait for room */
    int64_t wait;         /* for how long, in milliseconds */
    uint64_t spares;
};

/* With the defaults filled in. The manifest may be NULL. */
struct capacity_settings capacity_settings_of(const json_t *manifest);
