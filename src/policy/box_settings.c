#include "policy/box_settings.h"

#include "base/mem.h"
#include "base/units.h"
#include "policy/ceiling.h"

#include <stdio.h>
#include <string.h>

const char *const RISK_LEVELS[] = {"low", "medium", "high", NULL};
const char *const ISOLATION_TIERS[] = {"container", "gvisor", "microvm", NULL};

const struct shape DURATION_SHAPE = {SHAPE_DURATION, .definition = "duration", .max = 365 * 86400};
static const struct shape CPUS = {SHAPE_NUMBER, .min = 0.01, .max = 1024};
static const struct shape SIZE = {SHAPE_SIZE, .definition = "size"};
static const struct shape PIDS = {SHAPE_INTEGER, .min = 4, .max = 1000000};
/* Memory comes before disk, whose default can depend on it. */
static const struct field LIMITS[] = {
    {"cpus", &CPUS, "CPUs; 2 by default.", false},
    {"memory", &SIZE, "Memory; 2G by default.", false},
    {"disk", &SIZE, "The writable layer; 16G by default.", false},
    {"pids", &PIDS, "Processes and threads; 1024 by default.", false},
    {"ttl", &DURATION_SHAPE, "How long the box lives.", false},
    {0},
};
const struct shape LIMITS_SHAPE = {SHAPE_RECORD, .definition = "limits", .fields = LIMITS};

int level_of(const char *const *levels, const char *word)
{
    for (int i = 0; word && levels[i]; i++)
        if (strcmp(levels[i], word) == 0)
            return i;
    return -1;
}

static const char *stronger(const char *a, const char *b)
{
    return level_of(ISOLATION_TIERS, b) > level_of(ISOLATION_TIERS, a) ? b : a;
}

/* A level that the manifest leaves out is no safer than those below it. */
const char *box_settings_tier_for(const json_t *manifest, const char *risk)
{
    const char *tier = NULL;
    for (int i = 0; i <= level_of(RISK_LEVELS, risk); i++)
        tier =
            stronger(tier, json_text_at(json_object_get(manifest, "risk"), RISK_LEVELS[i], NULL));
    return tier;
}

static const char *least_tier(const json_t *manifest, const char *risk)
{
    return stronger(box_settings_tier_for(manifest, risk),
                    json_text_at(ceiling_of(manifest), "isolation", NULL));
}

int box_settings_check_tier(const json_t *manifest, const char *risk, const char *tier,
                            bool emulated, struct err *e)
{
    const char *least = least_tier(manifest, risk);
    int needed = level_of(ISOLATION_TIERS, least);
    if (needed <= 0 || (!emulated && level_of(ISOLATION_TIERS, tier) >= needed))
        return 0;
    bool is_for_risk = least == box_settings_tier_for(manifest, risk);
    err_set(e, &ERR_FORBIDDEN, "the manifest requires at least %s isolation%s%s, not %s'%.40s'",
            least, is_for_risk ? " for risk " : "", is_for_risk ? risk : "",
            emulated ? "an emulated " : "", tier);
    if (emulated && strcmp(least, tier) == 0)
        return err_remedy(e, "Emulation is no security boundary: use a host with working KVM.");
    return err_remedy(e, "Leave the isolation out, or use --isolation %s.", least);
}

/* What `strongest` means, and whether a new box is emulated, is known only to the daemon. */
static int settle_isolation(json_t *box, const struct policy_inputs *inputs, const char *risk,
                            struct err *e)
{
    const char *least = least_tier(inputs->manifest, risk);
    if (level_of(ISOLATION_TIERS, least) > 0 && !json_object_get(box, "isolation"))
        json_object_set_new(box, "isolation", json_string(least));
    const char *asked = json_text_at(box, "isolation", "");
    if (strcmp(asked, "strongest") == 0)
        return 0;
    return box_settings_check_tier(inputs->manifest, risk, asked,
                                   json_is_true(json_object_get(inputs->box, "emulated")), e);
}

static int settle_rights(json_t *box, const json_t *ceiling, struct err *e)
{
    const char *image = json_text_at(ceiling, "image", NULL);
    if (ceiling && json_is_true(json_object_get(box, "root")) &&
        !json_is_true(json_object_get(ceiling, "root")))
        return ceiling_refuse("root", "Leave it out", e);
    if (ceiling && json_is_true(json_object_get(box, "nesting")) &&
        !json_is_true(json_object_get(ceiling, "nesting")))
        return ceiling_refuse("`nesting`", "Use a profile without it", e);
    if (image && strcmp(json_text_at(box, "image", image), image) != 0)
        return ceiling_refuse("this image", "Leave the image out", e);
    if (image && !json_object_get(box, "image"))
        json_object_set_new(box, "image", json_string(image));
    return 0;
}

static double amount_of(const struct field *limit, const json_t *value)
{
    if (limit->shape == &SIZE)
        return (double)shape_bytes(value);
    return limit->shape == &DURATION_SHAPE ? (double)shape_ms(value) : json_number_value(value);
}

static struct unit_text amount_text(const struct field *limit, double amount)
{
    struct unit_text out;
    if (limit->shape == &SIZE)
        return units_size((uint64_t)amount);
    if (limit->shape == &DURATION_SHAPE)
        return units_duration((int64_t)amount);
    snprintf(out.text, sizeof out.text, "%.10g", amount);
    return out;
}

static double default_of(const struct field *limit, const json_t *limits, int64_t ttl_seconds)
{
    const json_t *memory = json_object_get(limits, "memory");
    if (limit->shape == &DURATION_SHAPE)
        return (double)(ttl_seconds ? ttl_seconds : POLICY_DEFAULT_TTL_SECONDS) * 1000;
    if (limit->shape != &SIZE)
        return limit->shape == &CPUS ? POLICY_DEFAULT_CPUS : POLICY_DEFAULT_PIDS;
    if (strcmp(limit->key, "memory") == 0)
        return (double)POLICY_DEFAULT_MEMORY;
    if (!json_is_true(json_object_get(limits, "disk_in_memory")))
        return (double)POLICY_DEFAULT_DISK;
    return (double)(memory ? shape_bytes(memory) : POLICY_DEFAULT_MEMORY) / 2;
}

static int settle_limit(const struct field *limit, json_t *limits, const json_t *most,
                        int64_t ttl_seconds, struct err *e)
{
    const json_t *asked = json_object_get(limits, limit->key);
    if (!asked) {
        if (default_of(limit, limits, ttl_seconds) > amount_of(limit, most))
            json_object_set_new(limits, limit->key, json_deep_copy(most));
        return 0;
    }
    if (shape_check(limit->shape, asked, limit->key, NULL, e) < 0)
        return -1;
    if (amount_of(limit, asked) <= amount_of(limit, most))
        return 0;
    AUTO_FREE char *what =
        mem_format("%s %s", limit->key, amount_text(limit, amount_of(limit, asked)).text);
    AUTO_FREE char *fix =
        mem_format("Ask for at most %s", amount_text(limit, amount_of(limit, most)).text);
    return ceiling_refuse(what, fix, e);
}

static void copy_given(json_t *to, const json_t *from, const char *key)
{
    const json_t *value = json_object_get(from, key);
    if (value && !json_is_null(value))
        json_object_set_new(to, key, json_deep_copy(value));
}

/* What the ceiling says nothing about is passed on as it came, for the daemon to check. */
static int settle_limits(json_t *box, const struct policy_inputs *inputs, const json_t *profile,
                         struct err *e)
{
    const json_t *asked = json_object_get(inputs->box, "limits"), *value;
    const json_t *ceiling = json_object_get(ceiling_of(inputs->manifest), "limits");
    if (asked && !json_is_null(asked) && !json_is_object(asked))
        return err_set(e, &ERR_INVALID, "limits must be a JSON object");
    json_t *limits = json_object();
    json_object_set_new(box, "limits", limits);
    json_object_update(limits, json_object_get(profile, "limits"));
    const char *key;
    json_object_foreach ((json_t *)asked, key, value)
        copy_given(limits, asked, key);
    for (const struct field *limit = LIMITS; limit->key; limit++) {
        const json_t *most = json_object_get(ceiling, limit->key);
        if (most && settle_limit(limit, limits, most, inputs->default_ttl_seconds, e) < 0)
            return -1;
    }
    if (inputs->default_ttl_seconds && !json_object_get(limits, "ttl"))
        json_object_set_new(limits, "ttl", json_integer(inputs->default_ttl_seconds));
    return 0;
}

json_t *box_settings(const struct policy_inputs *inputs, const json_t *profile, const char *risk,
                     struct err *e)
{
    static const char *const keys[] = {"image", "isolation", "root", "nesting"};
    AUTO_JSON json_t *box = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        copy_given(box, profile, keys[i]);
        copy_given(box, inputs->box, keys[i]);
    }
    if (settle_rights(box, ceiling_of(inputs->manifest), e) < 0 ||
        settle_isolation(box, inputs, risk, e) < 0 || settle_limits(box, inputs, profile, e) < 0)
        return NULL;
    return json_incref(box);
}

int64_t policy_longest_ttl(const json_t *manifest)
{
    const json_t *ttl = json_object_get(json_object_get(ceiling_of(manifest), "limits"), "ttl");
    return ttl ? shape_ms(ttl) : INT64_MAX;
}
