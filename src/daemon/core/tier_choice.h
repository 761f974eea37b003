/* tier_choice.h: settling a new box's tier, from its request, this host and the manifest. */
#pragma once

#include "daemon/core/box_request.h"

/* A step: 0 until the survey wakes its owner; then 1 with the tier in the request, or -1. */
int tier_choice_step(struct box_request *request, const json_t *manifest, struct survey *survey,
                     struct err *e);
/* The API's Tier. NULL until the survey wakes its owner. */
json_t *tier_choice_describe(struct survey *survey, const struct tier *tier);
