#include "policy/part.h"

#include "base/mem.h"

static const struct policy_part *const PARTS[] = {&TOOLS_PART, &BUDGET_PART, &MEMORY_PART};

int parts_compile(const struct policy_inputs *inputs, const json_t *profile, json_t *revision,
                  struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(PARTS); i++)
        if (PARTS[i]->compile(inputs, profile, revision, e) < 0)
            return -1;
    return 0;
}

int parts_bound(const json_t *ceiling, bool is_principals, json_t *revision, struct err *e)
{
    for (size_t i = 0; ceiling && i < ARRAY_LEN(PARTS); i++)
        if (PARTS[i]->bound(ceiling, is_principals, revision, e) < 0)
            return -1;
    return 0;
}
