/* fnv.h: FNV-1a, for a short name that follows from a text. Stored names depend on it, and it stops
 * no forger. */
#pragma once

#include <stdint.h>

static inline uint64_t fnv_hash(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return hash;
}
