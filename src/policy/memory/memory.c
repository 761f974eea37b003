#include "policy/memory/memory.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/units.h"
#include "policy/box_settings.h"
#include "policy/ceiling.h"
#include "policy/part.h"

#define DEFAULT_SCOPE "workflow"

static const int64_t DEFAULT_TTL = DAYS(30);

const char *const MEMORY_SCOPES[] = {"none", "session", "workflow", "project", "principal", NULL};

static const struct shape SCOPE = {SHAPE_WORD, .words = MEMORY_SCOPES};
static const struct field FIELDS[] = {
    {"scope", &SCOPE, "Which boxes share their memories (workflow). In a ceiling, the widest.",
     false},
    {"ttl", &DURATION_SHAPE, "How long a memory lasts at most (30d).", false},
    {0},
};
const struct shape MEMORY_SHAPE = {SHAPE_RECORD, .definition = "memory", .fields = FIELDS};

static int64_t ms_at(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *duration = json_object_get(object, key);
    return duration ? shape_ms(duration) : fallback;
}

static int width_of(const json_t *rules)
{
    return json_object_size(rules)
               ? level_of(MEMORY_SCOPES, json_text_at(rules, "scope", DEFAULT_SCOPE))
               : MEMORY_NONE;
}

int64_t memory_longest_ttl(const json_t *rules)
{
    return (int64_t)min_u64(ms_at(rules, "ttl", DEFAULT_TTL),
                            ms_at(rules, "longest_ttl", INT64_MAX));
}

static int compile(const struct policy_inputs *inputs, const json_t *profile, json_t *revision,
                   struct err *e)
{
    (void)inputs, (void)e;
    const json_t *given = json_object_get(profile, "memory");
    if (width_of(given) == MEMORY_NONE)
        return 0;
    int64_t ttl = ms_at(given, "ttl", 0);
    return json_object_set_new(revision, "memory",
                               json_pack("{s:s,s:o*}", "scope", MEMORY_SCOPES[width_of(given)],
                                         "ttl", ttl ? json_thousandths((uint64_t)ttl) : NULL));
}

static int bound(const json_t *ceiling, bool is_principals, json_t *revision, struct err *e)
{
    const json_t *most = json_object_get(ceiling, "memory");
    json_t *rules = json_object_get(revision, "memory");
    if (!rules || (is_principals && !most))
        return 0;
    bool leaves_scope = is_principals && json_object_size(most) && !json_object_get(most, "scope");
    if (!leaves_scope && width_of(rules) > width_of(most)) {
        AUTO_FREE char *what = mem_format("memory.scope %s", MEMORY_SCOPES[width_of(rules)]);
        AUTO_FREE char *fix =
            mem_format("Ask for at most `scope: %s`", MEMORY_SCOPES[width_of(most)]);
        return ceiling_refuse(what, width_of(most) ? fix : "Leave `memory` out", e);
    }
    int64_t longest = ms_at(most, "ttl", INT64_MAX);
    if (ms_at(rules, "ttl", 0) > longest) {
        AUTO_FREE char *what =
            mem_format("memory.ttl %s", units_duration(ms_at(rules, "ttl", 0)).text);
        AUTO_FREE char *fix = mem_format("Ask for at most %s", units_duration(longest).text);
        return ceiling_refuse(what, fix, e);
    }
    if (memory_longest_ttl(rules) > longest)
        json_object_set_new(rules, "longest_ttl", json_thousandths((uint64_t)longest));
    return 0;
}

const struct policy_part MEMORY_PART = {compile, bound};

int memory_settle_ttl(const json_t *manifest, const char *principal, const char *scope,
                      int64_t *ttl, struct err *e)
{
    const json_t *general = ceiling_of(manifest);
    const json_t *own = ceiling_of_principal(manifest, principal);
    AUTO_JSON json_t *revision = json_pack("{s:{s:s,s:o*}}", "memory", "scope", scope, "ttl",
                                           *ttl ? json_thousandths((uint64_t)*ttl) : NULL);
    if ((general && bound(general, false, revision, e) < 0) || bound(own, true, revision, e) < 0)
        return -1;
    *ttl = memory_longest_ttl(json_object_get(revision, "memory"));
    return 0;
}
