/* What a fork's children are to be: their parent, less what the request takes away. */
#include "daemon/core/snapshots/fork.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/door/environment.h"
#include "daemon/core/fields.h"
#include "daemon/core/snapshots/fit.h"
#include "daemon/core/snapshots/snapshots.h"
#include "policy/box_settings.h"
#include "policy/fork.h"

#define KEYS                                                                                       \
    "count files_only isolation name labels env limits root persistent idle keep_out allow "       \
    "secrets budget nesting"

static int refuse_wider(const struct box *parent, const char *what, struct err *e)
{
    err_set(e, &ERR_FORBIDDEN, "a fork cannot have %s, since box %s does not", what, parent->id);
    return err_remedy(e,
                      "Ask for no more than `hutch inspect %s` shows, or take a snapshot and use "
                      "`hutch create --image SNAPSHOT`.",
                      parent->id);
}

static void merge(json_t *body, const char *key, const json_t *given)
{
    if (given && !json_object_get(body, key))
        json_object_set_new(body, key, json_object());
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)given, name, value)
        if (!json_is_null(value))
            json_object_set(json_object_get(body, key), name, value);
}

/* A sandbox has no `nesting`, so a fork into one leaves it behind. */
static int choose_nesting(struct fields *f, const struct box *parent, const char *isolation,
                          json_t *body, struct err *e)
{
    bool had = box_has_setting(parent, "nesting");
    bool nesting = had && level_of(ISOLATION_TIERS, isolation) == 0;
    fields_bool(f, "nesting", &nesting);
    if (fields_finish(f) < 0)
        return -1;
    if (nesting && !had)
        return refuse_wider(parent, "`nesting`", e);
    return json_object_set_new(body, "nesting", json_boolean(nesting));
}

static int compose_body(struct fields *f, const struct box *parent, json_t *body, struct err *e)
{
    bool root = false, persistent = false;
    const char *own = json_text_at(body, "isolation", ""), *isolation = own;
    fields_bool(f, "root", &root);
    fields_bool(f, "persistent", &persistent);
    fields_string(f, "isolation", 255, &isolation);
    if (level_of(ISOLATION_TIERS, isolation) < 0)
        fields_refuse(f, "isolation", "container, gvisor or microvm");
    merge(body, "labels", fields_object(f, "labels"));
    merge(body, "env", fields_object(f, "env"));
    merge(body, "limits", fields_object(f, "limits"));
    if (fields_get(f, "root") && !root && box_has_setting(parent, "root"))
        fields_refuse(f, "root", "as the parent's, whose files may be root's");
    if (fields_finish(f) < 0)
        return -1;
    if (root && !box_has_setting(parent, "root"))
        return refuse_wider(parent, "--root", e);
    if (persistent && !box_has_setting(parent, "persistent"))
        return refuse_wider(parent, "--persistent", e);
    if (level_of(ISOLATION_TIERS, isolation) < level_of(ISOLATION_TIERS, own))
        return refuse_wider(parent, "so weak an --isolation", e);
    if (choose_nesting(f, parent, isolation, body, e) < 0)
        return -1;
    json_object_set_new(body, "isolation", json_string(isolation));
    json_object_del(body, "main");
    json_object_set_new(body, "persistent", json_boolean(persistent));
    json_object_set(body, "keep_out", (json_t *)fields_get(f, "keep_out"));
    json_object_set(body, "idle", (json_t *)fields_get(f, "idle"));
    return 0;
}

static int check_limits(const struct box *parent, const json_t *limits, struct err *e)
{
    static const char *const keys[] = {"cpus", "memory", "disk", "pids", "ttl"};
    const json_t *most = json_object_get(parent->settings, "limits");
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const json_t *limit = json_object_get(most, keys[i]);
        if (json_is_number(limit) &&
            json_number_value(json_object_get(limits, keys[i])) > json_number_value(limit)) {
            AUTO_FREE char *what = mem_format("so large a --%s", keys[i]);
            return refuse_wider(parent, what, e);
        }
    }
    if (json_equal(json_object_get(limits, "disk_in_memory"),
                   json_object_get(most, "disk_in_memory")))
        return 0;
    return err_set(e, &ERR_INVALID, "limits.disk_in_memory must be as the parent's");
}

static int make_policy(struct fields *f, const struct box *parent, const json_t *manifest,
                       struct fork_plan *plan, struct err *e)
{
    struct box_request *trial = box_request_like(parent, NULL, plan->body, e);
    if (!trial)
        return -1;
    AUTO_JSON json_t *settings = json_copy(trial->settings);
    json_object_set(settings, "budget", (json_t *)fields_get(f, "budget"));
    bool is_endless = !trial->ttl;
    box_request_free(trial);
    const struct policy_inputs inputs = {
        .manifest = manifest,
        .box = settings,
        .allow = fields_array(f, "allow", POLICY_MAX_RULES),
        .secrets = fields_array(f, "secrets", POLICY_MAX_RULES),
    };
    if (fields_finish(f) < 0 || check_limits(parent, json_object_get(settings, "limits"), e) < 0 ||
        fit_check(parent->settings, settings,
                  !plan->files_only && snapshot_can_keep_processes(parent), e) < 0 ||
        (is_endless && box_request_check_endless(manifest, e) < 0))
        return -1;
    plan->policy = policy_fork(parent->door.grants.policy, &inputs, e);
    if (!plan->policy)
        return -1;
    return budget_check_fork(parent, json_object_get(plan->policy, "budget_asked"), e);
}

int fork_plan_glance(const struct box *parent, const json_t *body, struct fork_plan *out,
                     struct err *e)
{
    struct fields f = fields_of(body, "", KEYS, e);
    out->count = 1;
    fields_uint(&f, "count", 1, FORK_MAX_CHILDREN, &out->count);
    fields_name(&f, "name", &out->name);
    fields_bool(&f, "files_only", &out->files_only);
    AUTO_JSON json_t *whole = json_pack("{s:s,s:O*}", "parent", parent->id, "fork", body);
    out->digest = box_request_digest(whole);
    return fields_finish(&f);
}

int fork_plan_read(const struct box *parent, const json_t *body, const json_t *manifest,
                   struct fork_plan *out, struct err *e)
{
    struct fields f = fields_of(body, "", KEYS, e);
    if (parent->door.cut_off.kind == &ERR_VAULT) {
        *e = parent->door.cut_off;
        return -1;
    }
    out->body = box_recall_request(parent, e);
    if (!out->body || compose_body(&f, parent, out->body, e) < 0 ||
        make_policy(&f, parent, manifest, out, e) < 0)
        return -1;
    const json_t *cpus = json_object_get(fields_get(&f, "limits"), "cpus");
    const json_t *memory = json_object_get(fields_get(&f, "limits"), "memory");
    out->cpus_required = parent->cpus_required || (cpus && !json_is_null(cpus));
    out->memory_required = parent->memory_required || (memory && !json_is_null(memory));
    grants_copy(&parent->door.grants, &out->grants);
    /* So that no snapshot is taken for a request that will fail. */
    for (size_t i = 0; i < (out->name ? out->count : 1); i++) {
        struct box_request *request = fork_plan_request(out, parent, i, e);
        if (!request)
            return -1;
        box_request_free(request);
    }
    return 0;
}

struct box_request *fork_plan_request(const struct fork_plan *plan, const struct box *parent,
                                      size_t index, struct err *e)
{
    AUTO_JSON json_t *body = json_copy(plan->body);
    if (plan->name)
        json_object_set_new(body, "name",
                            plan->count == 1 ? json_string(plan->name)
                                             : json_sprintf("%s-%zu", plan->name, index + 1));
    struct box_request *request = box_request_like(parent, NULL, body, e);
    if (!request)
        return NULL;
    json_object_set_new(request->settings, "parent", json_string(parent->id));
    json_object_set_new(request->settings, "family", json_string(parent->family));
    if (plan->key)
        json_object_set_new(request->settings, "key", json_string(plan->key->id));
    request->spec.limits.cpus_required = plan->cpus_required;
    request->spec.limits.memory_required = plan->memory_required;
    request->digest = plan->digest;
    request->is_furnished = true;
    grants_inherit(&plan->grants, json_incref(plan->policy), &request->grants);
    /* Against all of the parent's secrets: one that is withheld must not come in by a variable. */
    if (environment_check(&plan->grants, buf_slice(&request->guest_settings), e) == 0 &&
        environment_check_names(&request->grants, request->own_env, e) == 0 &&
        box_check_name_is_free(parent->principal, json_text_at(body, "name", NULL), e) == 0)
        return request;
    box_request_free(request);
    return NULL;
}

void fork_plan_free(struct fork_plan *plan)
{
    json_decref(plan->body);
    json_decref(plan->policy);
    key_drop(&plan->key);
    grants_clear(&plan->grants);
}
