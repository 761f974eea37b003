/* content_place.h: one row of a baseline's index (wire/baseline.h), which is sorted by digest. */
#pragma once

#include "tree/project/digest.h"

struct content_place {
    struct digest digest;
    uint64_t pack, offset;
};
