#include "daemon/core/snapshots/fit.h"

#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/tier/tier.h"
#include "policy/box_settings.h"

#include <string.h>

static bool has(const json_t *object, const char *flag)
{
    return json_is_true(json_object_get(object, flag));
}

static bool is_given(const json_t *object, const char *key)
{
    return json_object_get(object, key) && !json_is_null(json_object_get(object, key));
}

static double limit_of(const json_t *shape, const char *key)
{
    const json_t *value = json_object_get(json_object_get(shape, "limits"), key);
    return json_is_string(value) ? (double)shape_bytes(value) : json_number_value(value);
}

/* What the sandbox had that the new one would not, or NULL. */
static char *difference(const json_t *from, const json_t *to)
{
    const char *tier = json_text_at(from, "isolation", "");
    if (strcmp(tier, json_text_at(to, "isolation", "")) != 0)
        return mem_format("--isolation %s", tier);
    if (has(from, "emulated") != has(to, "emulated"))
        return mem_strdup(has(from, "emulated") ? "--emulate" : "KVM");
    if (has(from, "root") != has(to, "root"))
        return mem_strdup(has(from, "root") ? "--root" : "no --root");
    if (limit_of(from, "cpus") != limit_of(to, "cpus"))
        return mem_format("--cpus %g", limit_of(from, "cpus"));
    if (limit_of(from, "memory") != limit_of(to, "memory"))
        return mem_format("--memory %s", units_size((uint64_t)limit_of(from, "memory")).text);
    if (strcmp(tier, "microvm") == 0 && limit_of(from, "disk") != limit_of(to, "disk"))
        return mem_format("--disk %s", units_size((uint64_t)limit_of(from, "disk")).text);
    return NULL;
}

int fit_check(const json_t *from_shape, const json_t *to_shape, bool with_memory, struct err *e)
{
    const struct tier *from = tier_of(from_shape, e);
    const struct tier *to = tier_of(to_shape, e);
    if (!from || !to)
        return -1;
    if (from->backend != to->backend) {
        err_set(e, &ERR_CONFLICT, "the files of a box on %s cannot start one on %s",
                from->backend->where, to->backend->where);
        return err_remedy(e, "Copy them over with `hutch cp`.");
    }
    if (!tiers_share_files(from, to)) {
        err_set(e, &ERR_CONFLICT, "the files of a %s box cannot start a %s box", from->name,
                to->name);
        return err_remedy(
            e,
            "Use --isolation %s, or convert a snapshot for any tier: `hutch snapshots "
            "export NAME --files-only | hutch snapshots import - NEW`.",
            from->name);
    }
    AUTO_FREE char *needed = with_memory ? difference(from_shape, to_shape) : NULL;
    if (!needed)
        return 0;
    err_set(e, &ERR_CONFLICT, "processes that ran with %s can only be resumed with the same",
            needed);
    return err_remedy(e, "Use %s, or add --files-only to leave the processes behind.", needed);
}

static void fill_isolation(const json_t *snapshot, bool resumes, const json_t *asked,
                           json_t *governed)
{
    const char *own = json_text_at(snapshot, "isolation", "");
    const char *ruled = json_text_at(governed, "isolation", NULL);
    bool is_open = ruled && strcmp(ruled, "strongest") == 0
                       ? resumes && !has(snapshot, "emulated")
                       : !is_given(asked, "isolation") &&
                             level_of(ISOLATION_TIERS, ruled) < level_of(ISOLATION_TIERS, own);
    if (is_open)
        json_object_set_new(governed, "isolation", json_string(own));
}

/* An archive must not widen a box: beyond a default, its limits have to be asked for. */
static bool may_set(const json_t *snapshot, const char *key)
{
    AUTO_JSON json_t *defaults =
        json_pack("{s:{s:i,s:I,s:I,s:i}}", "limits", "cpus", POLICY_DEFAULT_CPUS, "memory",
                  (json_int_t)POLICY_DEFAULT_MEMORY, "disk", (json_int_t)POLICY_DEFAULT_DISK,
                  "pids", POLICY_DEFAULT_PIDS);
    return json_object_get(snapshot, "box") || limit_of(snapshot, key) <= limit_of(defaults, key);
}

static void fill_limits(const json_t *snapshot, const json_t *asked, json_t *governed)
{
    static const char *const keys[] = {"cpus", "memory", "disk", "pids"};
    json_t *limits = json_copy(json_object_get(governed, "limits"));
    json_object_set_new(governed, "limits", limits);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (!is_given(json_object_get(asked, "limits"), keys[i]) &&
            (is_given(limits, keys[i]) ? limit_of(governed, keys[i]) > limit_of(snapshot, keys[i])
                                       : may_set(snapshot, keys[i])))
            json_object_set(limits, keys[i],
                            json_object_get(json_object_get(snapshot, "limits"), keys[i]));
}

bool fit_fill_request(const json_t *asked, json_t *governed)
{
    const char *image = json_text_at(governed, "image", "host");
    AUTO_JSON json_t *snapshot =
        strcmp(image, "host") == 0 ? NULL : snapshot_find(image, &(struct err){0});
    bool resumes = has(snapshot, "processes") && !has(asked, "files_only");
    if (!resumes && strcmp(json_text_at(snapshot, "isolation", ""), "microvm") != 0)
        return false;
    fill_isolation(snapshot, resumes, asked, governed);
    if (resumes)
        fill_limits(snapshot, asked, governed);
    return true;
}
