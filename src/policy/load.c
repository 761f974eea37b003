#include "policy/loaded.h"

#include "base/mem.h"
#include "policy/revision.h"
#include "policy/rule_text.h"
#include "policy/secret.h"
#include "json/list.h"

#include <stdlib.h>
#include <string.h>

bool policy_has_cap(const json_t *settings)
{
    return json_object_get(settings, "max_upload") || json_object_get(settings, "max_download");
}

static void lower(uint64_t *limit, const json_t *settings, const char *key)
{
    if (json_object_get(settings, key))
        *limit = min_u64(*limit, (uint64_t)json_integer_at(settings, key));
}

/* Caps with one key count the same bytes, so they become one with the lower limits. */
static size_t add_cap(struct policy *policy, const char *key, const json_t *settings)
{
    size_t i = 0;
    while (i < policy->cap_count && strcmp(policy->caps[i].key, key) != 0)
        i++;
    if (i == policy->cap_count)
        policy->caps[policy->cap_count++] =
            (struct byte_cap){mem_strdup(key), UINT64_MAX, UINT64_MAX};
    lower(&policy->caps[i].upload, settings, "max_upload");
    lower(&policy->caps[i].download, settings, "max_download");
    return i;
}

static void add_rule_caps(struct policy *policy, const struct grants *set)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct grant *grant = &set->items[i];
        if (!policy_has_cap(grant->rule))
            continue;
        const json_t *ports = json_object_get(grant->rule, "ports");
        AUTO_BUF struct buf key = {.max = KIB(1)};
        buf_printf(&key, "%s", hosts_format(&grant->hosts, 0).text);
        for (size_t j = 0; j < json_array_size(ports); j++)
            buf_printf(&key, "%c%d", j ? ',' : ':',
                       (int)json_integer_value(json_array_get(ports, j)));
        policy->places[policy->place_count++] = (struct capped_place){
            &grant->hosts, grant->port, add_cap(policy, buf_str(&key), grant->rule)};
    }
}

static void load_caps(struct policy *policy)
{
    size_t most = policy->grants.count + policy->caps_only.count + 1;
    policy->caps = mem_resize(NULL, most, sizeof *policy->caps);
    policy->places = mem_resize(NULL, most, sizeof *policy->places);
    policy->caps_everything = policy_has_cap(policy->revision);
    if (policy->caps_everything)
        add_cap(policy, "network", policy->revision);
    add_rule_caps(policy, &policy->grants);
    add_rule_caps(policy, &policy->caps_only);
}

static int load_secrets(struct policy *policy, struct err *e)
{
    json_t *secrets = json_object_get(policy->revision, "secrets"), *secret;
    if (json_object_size(secrets) > POLICY_MAX_SECRETS)
        return err_set(e, &ERR_TOO_LARGE, "a box can have at most %d secrets", POLICY_MAX_SECRETS);
    const char *name;
    size_t most = 1;
    json_object_foreach (secrets, name, secret)
        most += json_array_size(json_object_get(secret, "hosts"));
    policy->bound = mem_resize(NULL, most, sizeof *policy->bound);
    json_object_foreach (secrets, name, secret) {
        struct bound_place place = {.binding = &policy->bindings[policy->binding_count]};
        policy->bindings[policy->binding_count++] = secret_bind(name, secret);
        for (size_t i = 0; secret_host(secret, i, &place.hosts, &place.port); i++)
            policy->bound[policy->bound_count++] = place;
    }
    return 0;
}

struct policy *policy_load(const json_t *revision, struct err *e)
{
    if (revision_check_version(revision, e) < 0)
        return NULL;
    struct policy *policy = mem_zalloc(sizeof *policy);
    const json_t *own = policy->revision = json_deep_copy(revision);
    if (grants_add(&policy->grants, json_object_get(own, "rules"), false, e) < 0 ||
        grants_add(&policy->grants, json_object_get(own, "ask"), true, e) < 0 ||
        grants_add(&policy->caps_only, json_object_get(own, "ceiling_caps"), false, e) < 0 ||
        grants_add(&policy->caps_only, json_object_get(own, "kept_caps"), false, e) < 0 ||
        load_secrets(policy, e) < 0) {
        policy_free(policy);
        return NULL;
    }
    load_caps(policy);
    policy->caps_dollars = json_object_get(json_object_get(own, "budget"), "usd");
    return policy;
}

const json_t *policy_revision(const struct policy *policy)
{
    return policy->revision;
}

void policy_cap_dollars(struct policy *policy, bool caps_dollars)
{
    policy->caps_dollars = caps_dollars;
}

json_t *policy_unmetered(const struct policy *policy)
{
    json_t *rules = json_array();
    for (size_t i = 0; i < policy->grants.count; i++) {
        const struct grant *grant = &policy->grants.items[i];
        if (grant->hosts.kind != HOSTS_ONE ||
            prices_of_host(policy->revision, &grant->hosts.name, grant->port).kind == TARIFF_NONE)
            list_add(rules, json_string(grant->text));
    }
    return rules;
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    for (size_t i = 0; i < policy->cap_count; i++)
        free((char *)policy->caps[i].key);
    free(policy->caps);
    free(policy->places);
    free(policy->bound);
    grants_free(&policy->grants);
    grants_free(&policy->caps_only);
    json_decref(policy->revision);
    free(policy);
}

bool policy_cap(const struct policy *policy, size_t n, struct byte_cap *out)
{
    if (n < policy->cap_count)
        *out = policy->caps[n];
    return n < policy->cap_count;
}

bool policy_gather_caps(const struct policy *policy, const struct hosts *hosts, uint16_t port,
                        struct route_grant *route)
{
    if (policy->caps_everything)
        route->caps[route->cap_count++] = policy->caps[0];
    for (size_t i = 0; i < policy->place_count; i++) {
        const struct capped_place *place = &policy->places[i];
        if (place->port != port || !hosts_contain(place->hosts, hosts))
            continue;
        size_t at = 0;
        while (at < route->cap_count && route->caps[at].key != policy->caps[place->cap].key)
            at++;
        if (at == POLICY_MAX_CAPS)
            return false;
        route->caps[at] = policy->caps[place->cap];
        route->cap_count += at == route->cap_count;
    }
    return true;
}

static json_t *rule_for_box(const json_t *entry)
{
    const json_t *rule = json_array_get(json_object_get(entry, "expands"), 0);
    if (!json_object_get(rule, "to"))
        return json_string(json_text_at(entry, "rule", ""));
    AUTO_JSON json_t *unpinned = json_deep_copy(rule);
    json_object_del(unpinned, "to");
    return rule_text(unpinned);
}

json_t *policy_describe_for_box(const struct policy *policy)
{
    json_t *allow = json_array(), *secrets = json_array(), *item;
    size_t i;
    const char *name;
    json_array_foreach (json_object_get(policy->revision, "rules"), i, item)
        list_add(allow, rule_for_box(item));
    json_object_foreach (json_object_get(policy->revision, "secrets"), name, item)
        if (!secret_is_a_mirrors(item))
            json_array_append_new(secrets,
                                  json_pack("{s:s,s:s,s:o}", "name", name, "placeholder",
                                            policy_placeholder(name).text, "hosts",
                                            json_deep_copy(json_object_get(item, "hosts"))));
    AUTO_JSON json_t *asks = json_array();
    json_array_foreach (json_object_get(policy->revision, "ask"), i, item)
        list_add(asks, rule_for_box(item));
    return json_pack("{s:O*,s:s,s:o,s:o,s:o*}", "ask", json_array_size(asks) ? asks : NULL,
                     "profile", json_text_at(policy->revision, "profile", ""), "allow", allow,
                     "secrets", secrets, "drive",
                     json_deep_copy(json_object_get(policy->revision, "drive")));
}

bool policy_has_drive(const struct policy *policy)
{
    return json_object_get(policy->revision, "drive");
}
