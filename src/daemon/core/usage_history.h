/* usage_history.h: a running box's CPU time and memory over its life, in bounded memory. A sample
 * is kept only for a change, and the older a box, the further apart they are. None is stored. */
#pragma once

#include "daemon/tier/machine.h"

/* It starts as zeros. */
struct usage_history {
    struct usage_sample *samples;
    size_t count;
    int64_t spacing; /* the least time between two, but for the last */
};

void usage_history_add(struct usage_history *h, const struct usage *usage, int64_t now);
/* The API's samples, oldest first. */
json_t *usage_history_describe(const struct usage_history *h);
void usage_history_free(struct usage_history *h);
