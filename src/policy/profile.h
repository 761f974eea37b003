/* profile.h: finds a profile and folds in those that it extends. */
#pragma once

#include "policy/compile.h"

enum { PROFILE_MAX_CHAIN = 16 };

/* The profile's settings as one mapping, with `name`, with max_upload and max_download lifted out
 * of `network`, and with `allow` and `ask` as lists of {rule, origin}. */
json_t *profile_resolve(const struct policy_inputs *inputs, struct err *e);
