#include "policy/part.h"

static const struct shape ANYTHING = {.kind = SHAPE_ANY};
static const struct shape TEXT = {SHAPE_TEXT, .min = 1, .max = 255};
const struct shape TELEMETRY_SHAPE = {SHAPE_MAP, .max = 256, .key = &TEXT, .item = &ANYTHING};
const struct shape COST_SHAPE = {SHAPE_MAP, .max = 256, .key = &TEXT, .item = &ANYTHING};
