#include "policy/key.h"

#include "base/mem.h"
#include "policy/box_settings.h"
#include "policy/budget/caps.h"
#include "policy/ceiling.h"
#include "policy/fork.h"
#include "policy/grant.h"
#include "policy/part.h"
#include "policy/profile.h"
#include "policy/revision.h"
#include "policy/secret.h"
#include "json/list.h"

#include <string.h>

static const json_t *principal_setting(const struct key_inputs *key, const char *name)
{
    const json_t *principals = json_object_get(key->policy.manifest, "principals");
    return json_object_get(json_object_get(principals, key->principal), name);
}

static int check_listed(const json_t *names, const json_t *name, const char *whose, struct err *e)
{
    if (list_has(names, name))
        return 0;
    AUTO_BUF struct buf all = {.max = KIB(1)};
    list_summarise(&all, names);
    err_set(e, &ERR_FORBIDDEN, "%s may not use profile '%.100s'", whose, json_string_value(name));
    if (!json_array_size(names))
        return err_remedy(e, "Ask the operator to list a profile in the manifest.");
    return err_remedy(e, "Use %s, or ask the operator.", buf_str(&all));
}

const json_t *policy_profiles_of_key(const struct key_inputs *key)
{
    return json_array_size(key->profiles) ? key->profiles : principal_setting(key, "profiles");
}

/* Without a list of its own or in the manifest, a key has the profile that the owner would get. */
static json_t *resolve_profile(const struct key_inputs *key, struct err *e)
{
    const json_t *principals = principal_setting(key, "profiles");
    const json_t *own = policy_profiles_of_key(key);
    struct policy_inputs inputs = key->policy;
    inputs.profile = json_string_value(json_array_get(own, 0));
    AUTO_JSON json_t *first = profile_resolve(&inputs, e);
    if (!first && !key->policy.profile)
        return NULL;
    AUTO_JSON json_t *usual = json_pack("[O*]", json_object_get(first, "name"));
    AUTO_JSON json_t *name = key->policy.profile ? json_string(key->policy.profile)
                                                 : json_incref(json_array_get(usual, 0));
    if (check_listed(own ? own : usual, name, "this key", e) < 0 ||
        (principals && check_listed(principals, name, "this key's principal", e) < 0))
        return NULL;
    inputs.profile = json_string_value(name);
    return profile_resolve(&inputs, e);
}

/* Holds the revision's settings to those members of `bound` that it has. */
static int hold_settings(const json_t *bound, const json_t *request, json_t *revision,
                         struct err *e)
{
    AUTO_JSON json_t *manifest = json_pack("{s:O}", "ceiling", bound);
    AUTO_JSON json_t *box = json_copy(json_object_get(revision, "box"));
    json_object_set(box, "emulated", json_object_get(request, "emulate"));
    const char *least = json_text_at(bound, "isolation", NULL);
    const char *asked = json_text_at(box, "isolation", least);
    if (least && strcmp(asked, least) != 0 &&
        (level_of(ISOLATION_TIERS, least) < 0 || level_of(ISOLATION_TIERS, asked) < 0))
        return ceiling_refuse("that isolation", "Leave it out", e);
    const struct policy_inputs inputs = {.manifest = manifest, .box = box};
    if (json_object_set_new(revision, "box", box_settings(&inputs, NULL, NULL, e)) < 0)
        return -1;
    int64_t longest = policy_longest_ttl(manifest);
    if (longest < policy_longest_ttl_for_key(revision))
        json_object_set_new(revision, "longest_ttl", json_integer(longest));
    const json_t *ttl = json_object_get(json_object_get(request, "limits"), "ttl");
    if (longest < INT64_MAX && json_is_true(json_object_get(request, "persistent")) &&
        (!ttl || json_is_null(ttl)))
        return ceiling_refuse("a box without a ttl", "Add --ttl", e);
    return 0;
}

static int hold_to_profile(const struct key_inputs *key, const json_t *profile, json_t *revision,
                           struct err *e)
{
    if (caps_hold_to_profile(profile, revision, e) < 0)
        return -1;
    bool root = key->is_local || json_is_true(json_object_get(profile, "root"));
    AUTO_JSON json_t *bound =
        json_pack("{s:b,s:O*,s:O*}", "root", root, "limits", json_object_get(profile, "limits"),
                  "isolation", json_object_get(profile, "isolation"));
    json_object_set(bound, "nesting", json_object_get(profile, "nesting"));
    if (hold_settings(bound, key->policy.box, revision, e) == 0)
        return 0;
    struct slice what = slice_str(e->cause);
    if (e->kind != &ERR_FORBIDDEN)
        return -1;
    err_set(e, &ERR_FORBIDDEN, "profile '%s' of this key does not allow %s",
            json_text_at(profile, "name", ""),
            slice_skip(&what, CEILING_REFUSAL) ? (const char *)what.ptr : "that isolation");
    return err_remedy(e, "Leave it out, or ask the operator for a key with another profile.");
}

/* Unlike the manifest's own ceiling, a principal's leaves alone what it does not mention. */
static int hold_grants_to_principal(const struct key_inputs *key, json_t *revision, struct err *e)
{
    const json_t *ceiling = principal_setting(key, "ceiling");
    const json_t *network = json_object_get(ceiling, "network");
    if (ceiling_apply_secrets(ceiling, revision, e) < 0 ||
        parts_bound(ceiling, true, revision, e) < 0 ||
        (network && ceiling_apply_network(network, revision, e) < 0))
        return -1;
    return revision_finish(revision, e);
}

static int hold_to_principal(const struct key_inputs *key, json_t *revision, struct err *e)
{
    const json_t *ceiling = principal_setting(key, "ceiling");
    AUTO_JSON json_t *bound = json_pack("{s:b,s:b}", "root", true, "nesting", true);
    json_object_update(bound, (json_t *)ceiling);
    return hold_settings(bound, key->policy.box, revision, e);
}

/* A principal's least risk counts as the manifest's would. */
static int hold_to_risk(const struct key_inputs *key, json_t *revision, struct err *e)
{
    const char *least = json_text_at(principal_setting(key, "ceiling"), "risk", NULL);
    if (level_of(RISK_LEVELS, least) <= level_of(RISK_LEVELS, json_text_at(revision, "risk", NULL)))
        return 0;
    json_object_set_new(revision, "risk", json_string(least));
    const struct policy_inputs inputs = {.manifest = key->policy.manifest,
                                         .box = json_object_get(revision, "box")};
    return json_object_set_new(revision, "box", box_settings(&inputs, NULL, least, e));
}

int policy_hold_settings_to_principal(const struct key_inputs *key, json_t *revision, struct err *e)
{
    return hold_to_risk(key, revision, e) < 0 ? -1 : hold_to_principal(key, revision, e);
}

json_t *policy_compile_for_key(const struct key_inputs *key, struct err *e)
{
    AUTO_JSON json_t *profile = resolve_profile(key, e);
    struct policy_inputs inputs = key->policy;
    inputs.profile = json_text_at(profile, "name", NULL);
    AUTO_JSON json_t *revision = profile ? policy_compile(&inputs, e) : NULL;
    if (!revision || hold_to_risk(key, revision, e) < 0 ||
        hold_to_profile(key, profile, revision, e) < 0 || hold_to_principal(key, revision, e) < 0 ||
        hold_grants_to_principal(key, revision, e) < 0)
        return NULL;
    static const char *const fixed[] = {"box",          "risk",  "longest_ttl", "drive",
                                        "on_behalf_of", "tools", "servers",     "memory"};
    for (size_t i = 0; key->settled && i < ARRAY_LEN(fixed); i++)
        if (json_object_set(revision, fixed[i], json_object_get(key->settled, fixed[i])) < 0)
            json_object_del(revision, fixed[i]);
    return json_incref(revision);
}

static json_t *list_rules(const json_t *kept, const json_t *asked)
{
    if (!kept)
        return json_incref((json_t *)asked);
    json_t *all = json_array();
    const json_t *entries = json_object_get(kept, "rules");
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_array_append(all, json_object_get(json_array_get(entries, i), "rule"));
    json_array_extend(all, (json_t *)asked);
    return all;
}

static int check_reach(const char *name, const json_t *secret, const json_t *revision,
                       struct err *e)
{
    AUTO_GRANTS struct grants grants = {0};
    if (grants_add(&grants, json_object_get(revision, "rules"), false, e) < 0)
        return -1;
    struct hosts hosts;
    uint16_t port;
    for (size_t i = 0; secret_host(secret, i, &hosts, &port); i++) {
        if (!grants_select(&grants, &hosts, port).narrowest) {
            err_set(e, &ERR_FORBIDDEN, "the secret %s is for %s, which this box may not reach",
                    name, hosts_format(&hosts, port).text);
            return err_remedy(e, "Ask the operator for a key whose profile allows that host.");
        }
    }
    return 0;
}

/* `fresh` has only the holder's secrets. One that took an operator's name could redirect it. */
static int add_secrets(const json_t *fresh, const json_t *whole, json_t *revision, struct err *e)
{
    const char *name;
    json_t *secret;
    json_object_foreach ((json_t *)fresh, name, secret) {
        if (json_object_get(json_object_get(whole, "secrets"), name)) {
            err_set(e, &ERR_FORBIDDEN, "the key's profile has a secret %s already", name);
            return err_remedy(e, "Give yours another name.");
        }
        if (check_reach(name, secret, revision, e) < 0)
            return -1;
        json_object_set_new(secret, "holders", json_true());
        json_object_set(json_object_get(revision, "secrets"), name, secret);
    }
    return 0;
}

/* Those of `had`'s hosts that `offered` has too. */
static json_t *shared_hosts(const json_t *had, const json_t *offered)
{
    json_t *shared = json_array();
    struct hosts own, wider;
    uint16_t port, other_port;
    for (size_t i = 0; secret_host(had, i, &own, &port); i++)
        for (size_t j = 0; secret_host(offered, j, &wider, &other_port); j++)
            if (port == other_port && hosts_contain(&wider, &own))
                list_add(shared, json_incref(json_array_get(json_object_get(had, "hosts"), i)));
    return shared;
}

/* An operator's secret comes with the rule for its host. So what the box lacks of one, though it
 * has that rule, was taken away by a revoke or a fork, and stays away. */
static int keep_revoked_out(const json_t *whole, const json_t *kept, json_t *revision,
                            struct err *e)
{
    AUTO_JSON json_t *rules = list_rules(kept, NULL);
    AUTO_JSON json_t *untouched = policy_keep_for_key(whole, rules, e);
    json_t *secrets = json_object_get(revision, "secrets");
    const char *name;
    const json_t *offered;
    json_object_foreach (json_object_get(untouched, "secrets"), name, offered) {
        const json_t *had = json_object_get(json_object_get(kept, "secrets"), name);
        AUTO_JSON json_t *hosts = shared_hosts(had, offered);
        if (!json_array_size(hosts) && !secret_is_a_mirrors(offered))
            json_object_del(secrets, name);
        else if (!secret_is_a_mirrors(offered))
            json_object_set(json_object_get(secrets, name), "hosts", hosts);
    }
    return untouched ? 0 : -1;
}

json_t *policy_choose_for_key(const json_t *whole, const json_t *kept,
                              const struct policy_inputs *asked, const struct key_inputs *key,
                              struct err *e)
{
    AUTO_JSON json_t *rules = list_rules(kept, asked->allow);
    AUTO_JSON json_t *revision =
        rules ? policy_keep_for_key(whole, rules, e) : json_deep_copy(whole);
    AUTO_JSON json_t *fresh = revision ? policy_read_secrets(asked->secrets, e) : NULL;
    if (!fresh || (kept && keep_revoked_out(whole, kept, revision, e) < 0))
        return NULL;
    const char *name;
    json_t *secret;
    json_object_foreach (json_object_get(kept, "secrets"), name, secret)
        if (policy_secret_is_the_holders(secret) &&
            !json_object_get(json_object_get(whole, "secrets"), name))
            json_object_set_new(json_object_get(revision, "secrets"), name, json_deep_copy(secret));
    if (add_secrets(fresh, whole, revision, e) < 0 ||
        ceiling_apply(key->policy.manifest, revision, e) < 0 ||
        hold_grants_to_principal(key, revision, e) < 0)
        return NULL;
    return json_incref(revision);
}

char *policy_image_for_key(const struct key_inputs *key)
{
    AUTO_JSON json_t *profile = resolve_profile(key, &(struct err){0});
    const char *image = json_text_at(ceiling_of(key->policy.manifest), "image", NULL);
    image = json_text_at(principal_setting(key, "ceiling"), "image", image);
    image = json_text_at(profile, "image", image);
    return image ? mem_strdup(image) : NULL;
}

bool policy_secret_is_the_holders(const json_t *secret)
{
    return json_object_get(secret, "holders");
}

int64_t policy_longest_ttl_for_key(const json_t *revision)
{
    int64_t longest = json_integer_at(revision, "longest_ttl");
    return longest ? longest : INT64_MAX;
}
