#include "policy/tools/behalf.h"

#include "policy/ceiling.h"
#include "policy/grant.h"
#include "policy/key.h"
#include "policy/part.h"
#include "json/list.h"

#include <string.h>

static const json_t *find_principal(const json_t *manifest, const char *name, struct err *e)
{
    const json_t *principal = json_object_get(json_object_get(manifest, "principals"), name);
    if (!principal) {
        err_set(e, &ERR_FORBIDDEN, "the manifest has no principal '%.100s' to act for", name);
        err_remedy(e, "Ask the operator to list it, with its rights, under `principals`.");
    }
    return principal;
}

static int blame(const char *name, struct err *e)
{
    struct err why = *e;
    struct slice what = slice_str(why.cause);
    if (!slice_skip(&what, CEILING_REFUSAL))
        return -1;
    err_set(e, &ERR_FORBIDDEN, "the box acts for '%.100s', who may not have %.350s", name,
            (const char *)what.ptr);
    return err_remedy(e, "Leave it out, or ask the operator to raise that principal's ceiling.");
}

int behalf_compile(const struct policy_inputs *inputs, json_t *revision, struct err *e)
{
    json_t *given = json_object_get(inputs->box, "on_behalf_of");
    const char *name = json_plain_text(given);
    if (!given || json_is_null(given))
        return 0;
    if (!name)
        return err_set(e, &ERR_INVALID, "on_behalf_of must be a principal's name");
    const json_t *principal = find_principal(inputs->manifest, name, e);
    if (!principal)
        return -1;
    const json_t *profiles = json_object_get(principal, "profiles");
    if (profiles && !list_has(profiles, json_object_get(revision, "profile"))) {
        err_set(e, &ERR_FORBIDDEN, "the box acts for '%s', who may not use profile '%s'", name,
                json_text_at(revision, "profile", ""));
        return err_remedy(e, "Use a profile that the manifest lists for both.");
    }
    json_object_set(revision, "on_behalf_of", given);
    const struct key_inputs other = {.policy = *inputs, .principal = name};
    return policy_hold_settings_to_principal(&other, revision, e) < 0 ? blame(name, e) : 0;
}

static void drop_rules(const json_t *network, json_t *rules)
{
    for (size_t i = json_array_size(rules); i-- > 0;) {
        json_t *entry = json_array_get(rules, i);
        AUTO_JSON json_t *trial =
            json_pack("{s:[O],s:[],s:[]}", "rules", entry, "ask", "ceiling_caps");
        if (strcmp(json_text_at(entry, "origin", ""), ORIGIN_FLAG) != 0 &&
            ceiling_apply_network(network, trial, &(struct err){0}) < 0)
            json_array_remove(rules, i);
    }
}

static void drop_secrets(const json_t *ceiling, json_t *secrets)
{
    const char *name;
    json_t *secret;
    void *next;
    json_object_foreach_safe(secrets, next, name, secret)
    {
        AUTO_JSON json_t *trial = json_pack("{s:{s:O}}", "secrets", name, secret);
        if (ceiling_apply_secrets(ceiling, trial, &(struct err){0}) < 0)
            json_object_del(secrets, name);
    }
}

int behalf_bound(const json_t *manifest, json_t *revision, struct err *e)
{
    const char *name = json_text_at(revision, "on_behalf_of", NULL);
    const json_t *principal = name ? find_principal(manifest, name, e) : NULL;
    if (!principal)
        return name ? -1 : 0;
    const json_t *ceiling = json_object_get(principal, "ceiling");
    const json_t *network = json_object_get(ceiling, "network");
    drop_secrets(ceiling, json_object_get(revision, "secrets"));
    if (network)
        drop_rules(network, json_object_get(revision, "rules"));
    if (parts_bound(ceiling, true, revision, e) < 0 ||
        (network && ceiling_apply_network(network, revision, e) < 0))
        return blame(name, e);
    return 0;
}
