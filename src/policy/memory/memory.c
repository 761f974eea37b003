#include "policy/part.h"

static const struct shape ANYTHING = {.kind = SHAPE_ANY};
static const struct shape TEXT = {SHAPE_TEXT, .min = 1, .max = 255};
const struct shape MEMORY_SHAPE = {SHAPE_MAP, .max = 256, .key = &TEXT, .item = &ANYTHING};

static int refuse(const json_t *settings, struct err *e)
{
    if (!json_object_size(json_object_get(settings, "memory")))
        return 0;
    return err_set(e, &ERR_UNSUPPORTED, "this version cannot enforce `memory`");
}

static int compile(const struct policy_inputs *inputs, const json_t *profile, json_t *revision,
                   struct err *e)
{
    (void)inputs, (void)revision;
    return refuse(profile, e);
}

static int bound(const json_t *ceiling, bool is_principals, json_t *revision, struct err *e)
{
    (void)is_principals, (void)revision;
    return refuse(ceiling, e);
}

const struct policy_part MEMORY_PART = {compile, bound};
