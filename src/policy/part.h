/* part.h: the sections of a policy that have a file of their own, as the compiler sees each. */
#pragma once

#include "policy/compile.h"
#include "policy/shape.h"

struct policy_part {
    /* Adds its members to a new revision, from the resolved profile and the inputs. */
    int (*compile)(const struct policy_inputs *inputs, const json_t *profile, json_t *revision,
                   struct err *e);
    /* Holds a revision to a ceiling: for a new box, a fork, and a change of grants. A principal's
     * leaves alone what it does not mention. */
    int (*bound)(const json_t *ceiling, bool is_principals, json_t *revision, struct err *e);
};

extern const struct policy_part BUDGET_PART, MEMORY_PART, TOOLS_PART;
extern const struct shape BUDGET_SHAPE, MEMORY_SHAPE, SERVERS_SHAPE, TOOLS_SHAPE;
/* Those of the manifest alone. */
extern const struct shape APPROVALS_SHAPE, EVENTS_SHAPE, PRICES_SHAPE, TELEMETRY_SHAPE, COST_SHAPE;
extern const struct shape CAPACITY_SHAPE, KUBERNETES_SHAPE;

int parts_compile(const struct policy_inputs *inputs, const json_t *profile, json_t *revision,
                  struct err *e);
/* The ceiling may be NULL. */
int parts_bound(const json_t *ceiling, bool is_principals, json_t *revision, struct err *e);
