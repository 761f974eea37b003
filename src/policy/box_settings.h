/* box_settings.h: a box's image, isolation, rights and limits, from request, profile and ceiling.
 */
#pragma once

#include "policy/compile.h"
#include "policy/shape.h"

/* Least first; each ends with NULL. */
extern const char *const RISK_LEVELS[], *const ISOLATION_TIERS[];
extern const struct shape LIMITS_SHAPE, DURATION_SHAPE;

/* The position of a word in one of those lists, or -1. The word may be NULL. */
int level_of(const char *const *levels, const char *word);
/* The least tier for a risk, or NULL if the manifest has none. */
const char *box_settings_tier_for(const json_t *manifest, const char *risk);
/* Fails if the manifest calls for more than this tier. An emulated one counts as a container. */
int box_settings_check_tier(const json_t *manifest, const char *risk, const char *tier,
                            bool emulated, struct err *e);
/* A revision's `box`. A member is left out where the default will do. */
json_t *box_settings(const struct policy_inputs *inputs, const json_t *profile, const char *risk,
                     struct err *e);
