/* remedy.h: the narrowest rule that would have prevented a denial. */
#pragma once

#include "policy/denial.h"

/* A rule as rule.h has it, or NULL if none would help. */
json_t *remedy_rule(const struct denial *denial);
