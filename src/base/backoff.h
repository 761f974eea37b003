/* backoff.h: how long to wait before trying again. */
#pragma once

#include "base/mem.h"
#include "base/random.h"

/* Doubles from `first` with each failure, up to `most`. Up to a quarter is taken off at random, so
 * that those who failed together do not come back together. */
static inline int64_t backoff_ms(unsigned failures, int64_t first, int64_t most)
{
    uint8_t chance;
    random_bytes(&chance, sizeof chance);
    uint64_t doublings = min_u64(failures ? failures - 1 : 0, 20);
    int64_t wait = (int64_t)min_u64((uint64_t)first << doublings, (uint64_t)most);
    return wait - wait * chance / 1024;
}
