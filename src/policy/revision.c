#include "policy/revision.h"

#include "policy/loaded.h"
#include "policy/preset.h"
#include "policy/secret.h"
#include "json/list.h"

#include <string.h>
#include <strings.h>

int revision_check_version(const json_t *revision, struct err *e)
{
    if (json_integer_at(revision, "version") == REVISION_VERSION)
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "this box's policy was compiled by another version of hutch");
    return err_remedy(e, "Make a new box.");
}

int revision_check_list(const json_t *list, const char *name, struct err *e)
{
    static const struct shape anything = {.kind = SHAPE_ANY};
    static const struct shape shape = {SHAPE_LIST, "an array", .max = POLICY_MAX_RULES,
                                       .item = &anything};
    return list ? shape_check(&shape, list, name, NULL, e) : 0;
}

int revision_check_counts(const json_t *revision, struct err *e)
{
    if (json_array_size(json_object_get(revision, "rules")) <= POLICY_MAX_RULES &&
        json_array_size(json_object_get(revision, "ask")) <= POLICY_MAX_RULES &&
        json_object_size(json_object_get(revision, "secrets")) <= POLICY_MAX_SECRETS)
        return 0;
    err_set(e, &ERR_TOO_LARGE, "a box can have at most %d rules and %d secrets", POLICY_MAX_RULES,
            POLICY_MAX_SECRETS);
    return err_remedy(e, "Use wildcards in place of many hosts.");
}

static int check_size(const json_t *revision, struct err *e)
{
    if (json_dumpb(revision, NULL, 0, JSON_COMPACT) <= REVISION_MAX_SIZE)
        return revision_check_counts(revision, e);
    err_set(e, &ERR_TOO_LARGE, "a box's policy can be at most 1 MiB once compiled");
    return err_remedy(e, "Use wildcards in place of many paths.");
}

static int check_pins(const struct grants *set, struct err *e)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct grant *a = &set->items[i];
        for (const struct grant *b = set->items; a->pinned && b < a; b++) {
            if (b->pinned && a->port == b->port && a->rank == b->rank &&
                hosts_contain(&a->hosts, &b->hosts) &&
                !json_equal(json_object_get(a->rule, "to"), json_object_get(b->rule, "to"))) {
                err_set(e, &ERR_INVALID, "%s is pinned to two places, by %.150s and by %.150s",
                        hosts_format(&a->hosts, a->port).text, b->text, a->text);
                return err_remedy(e, "Keep one pin; in a running box, revoke the old one first.");
            }
        }
    }
    return 0;
}

/* Patterns nest, so the most caps that meet anywhere meet on some cap's own pattern. */
static int check_caps(const struct policy *policy, struct err *e)
{
    for (size_t i = 0; i < policy->place_count; i++) {
        const struct capped_place *place = &policy->places[i];
        struct route_grant route = {0};
        if (!policy_gather_caps(policy, place->hosts, place->port, &route)) {
            err_set(e, &ERR_INVALID, "more than %d caps on bytes apply to %s", POLICY_MAX_CAPS,
                    hosts_format(place->hosts, place->port).text);
            return err_remedy(e, "Remove max_upload and max_download from some of its rules.");
        }
    }
    return 0;
}

static const char *header_of(const struct secret_binding *binding)
{
    if (binding->position == SECRET_BASIC)
        return "Authorization";
    return binding->position == SECRET_HEADER ? binding->key : NULL;
}

/* Mirrors may share a host: each one's credential is only for its own paths. */
static bool collide(const struct secret_binding *a, const struct secret_binding *b)
{
    if (a == b || (a->mirror && b->mirror))
        return false;
    if (header_of(a) && header_of(b))
        return strcasecmp(header_of(a), header_of(b)) == 0;
    return a->position == SECRET_QUERY && b->position == SECRET_QUERY &&
           strcmp(a->key, b->key) == 0;
}

static int check_positions(const struct policy *policy, struct err *e)
{
    const struct bound_place *end = policy->bound + policy->bound_count;
    for (size_t i = 0; i < policy->bound_count; i++) {
        for (const struct bound_place *a = &policy->bound[i], *b = policy->bound; b < end; b++) {
            if (a->port == b->port && collide(a->binding, b->binding) &&
                hosts_contain(&b->hosts, &a->hosts)) {
                err_set(e, &ERR_INVALID, "the secrets %s and %s would go in the same place for %s",
                        a->binding->name, b->binding->name, hosts_format(&a->hosts, a->port).text);
                return err_remedy(e,
                                  "Remove `as` from both, and let the box choose by placeholder.");
            }
        }
    }
    return 0;
}

static bool stays_on_loopback(const struct policy *policy, const struct bound_place *place)
{
    const struct grant *pinned = grants_select(&policy->grants, &place->hosts, place->port).pinned;
    return place->hosts.kind == HOSTS_ONE &&
           host_classify(&place->hosts.name) == ADDRESS_LOOPBACK &&
           (!pinned || address_classify(&pinned->pin.address) == ADDRESS_LOOPBACK);
}

static int check_plain_http(const struct policy *policy, struct err *e)
{
    for (size_t i = 0; i < policy->bound_count; i++) {
        const struct bound_place *place = &policy->bound[i];
        if (place->binding->allows_plain_http && !stays_on_loopback(policy, place)) {
            err_set(e, &ERR_INVALID, "the %s at %s has a login, but no TLS",
                    place->binding->mirror ? "mirror" : "server",
                    hosts_format(&place->hosts, place->port).text);
            return err_remedy(e, "Use its https URL. Plain http needs localhost or a loopback "
                                 "address in the URL itself, and no pin that leads elsewhere.");
        }
    }
    return 0;
}

static void add_warnings(const struct policy *policy, json_t *warnings)
{
    for (size_t i = 0; i < policy->grants.count; i++) {
        const struct grant *grant = &policy->grants.items[i];
        if (grant->standing != GRANT_ASK && grant->hosts.kind == HOSTS_PUBLIC)
            list_add(warnings, json_string("@public opens the whole public internet: the box can "
                                           "send whatever it can read to anyone"));
    }
}

static json_t *package_presets(const json_t *entries)
{
    json_t *presets = json_array();
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *preset = json_text_at(json_array_get(entries, i), "preset", "");
        if (preset_is_for_packages(preset))
            list_add(presets, json_string(preset));
    }
    return presets;
}

int revision_finish(json_t *revision, struct err *e)
{
    json_object_set_new(revision, "presets", package_presets(json_object_get(revision, "rules")));
    json_object_set_new(revision, "warnings", json_array());
    if (check_size(revision, e) < 0)
        return -1;
    AUTO_POLICY struct policy *policy = policy_load(revision, e);
    if (!policy || check_pins(&policy->grants, e) < 0 || check_caps(policy, e) < 0 ||
        check_positions(policy, e) < 0 || check_plain_http(policy, e) < 0)
        return -1;
    add_warnings(policy, json_object_get(revision, "warnings"));
    return 0;
}
