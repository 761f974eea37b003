#include "policy/compile.h"

#include "policy/grant.h"
#include "policy/mirror.h"
#include "policy/no_gain.h"
#include "policy/preset.h"
#include "policy/revision.h"
#include "policy/rule.h"
#include "policy/rule_text.h"
#include "policy/secret.h"
#include "json/list.h"

#include <string.h>

static const char LOOK_IT_UP[] = "`hutch inspect ID` lists the box's rules and secrets.";

static void drop_implied(json_t *entries, const char *secret, const char *host)
{
    for (size_t i = json_array_size(entries); i-- > 0;) {
        const json_t *entry = json_array_get(entries, i);
        if (strcmp(json_text_at(entry, "secret", ""), secret) == 0 &&
            strcmp(json_text_at(entry, "rule", ""), host) == 0)
            json_array_remove(entries, i);
    }
}

static int withdraw_secret(json_t *revision, const json_t *given, struct err *e)
{
    struct secret_flag flag;
    if (secret_flag_parse(given, &flag, e) < 0)
        return -1;
    json_t *secrets = json_object_get(revision, "secrets");
    json_t *secret = json_object_get(secrets, flag.name), *list = json_object_get(secret, "hosts");
    size_t before = json_array_size(list);
    struct hosts hosts;
    uint16_t port;
    for (size_t i = before; i-- > 0 && secret_host(secret, i, &hosts, &port);) {
        if (flag.has_host &&
            !(hosts_contain(&flag.hosts, &hosts) && (!flag.port || flag.port == port)))
            continue;
        drop_implied(json_object_get(revision, "rules"), flag.name, list_text(list, i));
        json_array_remove(list, i);
    }
    for (size_t i = 0; secret_host(secret, i, &hosts, &port); i++) {
        if (hosts_contain(&hosts, &flag.hosts) && (!flag.port || flag.port == port)) {
            err_set(e, &ERR_CONFLICT, "%s would still go there, as one of %s", flag.name,
                    list_text(list, i));
            return err_remedy(e, "Revoke %s@%s instead.", flag.name, list_text(list, i));
        }
    }
    if (json_array_size(list) == before) {
        err_set(e, &ERR_INVALID, "the box has no secret %s", json_string_value(given));
        return err_remedy(e, "%s", LOOK_IT_UP);
    }
    return json_array_size(list) ? 0 : json_object_del(secrets, flag.name);
}

/* HOST or HOST:PORT alone cuts that place off, whatever else the rules for it say. */
static bool is_bare(const json_t *given, const json_t *rule)
{
    return json_is_string(given) && json_string_value(given)[0] != '{' &&
           json_object_size(rule) == 2;
}

/* Port 0 is every port. Returns whether the entry had it. */
static bool cut_port(json_t *entries, size_t index, const json_t *host, uint16_t port)
{
    json_t *entry = json_array_get(entries, index);
    json_t *rule = json_array_get(json_object_get(entry, "expands"), 0);
    json_t *ports = json_object_get(rule, "ports");
    size_t before = json_array_size(ports);
    if (json_object_get(entry, "preset") || !json_equal(json_object_get(rule, "host"), host))
        return false;
    for (size_t i = before; i-- > 0;)
        if (!port || json_integer_value(json_array_get(ports, i)) == port)
            json_array_remove(ports, i);
    bool had_it = json_array_size(ports) < before;
    if (json_array_size(ports) == 0)
        json_array_remove(entries, index);
    else
        json_object_set_new(entry, "rule", rule_text(rule));
    return had_it;
}

static int load_grants(const json_t *revision, bool with_packages, struct grants *out,
                       struct err *e)
{
    AUTO_JSON json_t *entries = json_array();
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(revision, "rules"), i, entry)
        if (with_packages || !preset_is_for_packages(json_text_at(entry, "preset", "")))
            json_array_append(entries, entry);
    if (grants_add(out, entries, false, e) < 0)
        return -1;
    return grants_add(out, json_object_get(revision, "ask"), true, e);
}

static int refuse_still_allowed(const char *text, const struct grant *wider, struct err *e)
{
    err_set(e, &ERR_CONFLICT, "%.200s would still be allowed, by %.200s", text, wider->text);
    return err_remedy(e, "Revoke '%.200s' too, and then allow what the box still needs.",
                      wider->text);
}

static int check_cut_off(const json_t *revision, const char *text, struct err *e)
{
    AUTO_GRANTS struct grants left = {0};
    struct hosts hosts;
    uint16_t port;
    if (hosts_parse(slice_str(text), &hosts, &port, e) < 0 ||
        load_grants(revision, true, &left, e) < 0)
        return -1;
    for (size_t i = 0; i < left.count; i++) {
        const struct grant *grant = &left.items[i];
        if (!hosts_contain(&grant->hosts, &hosts) || (port && port != grant->port))
            continue;
        struct selection s = grants_select(&left, &hosts, grant->port);
        if (s.narrowest && (s.private || !hosts_are_private(&hosts)))
            return refuse_still_allowed(text, s.narrowest, e);
    }
    return 0;
}

/* Package presets that share a mirror do not hold each other in place. */
static int check_gone(const json_t *revision, json_t *entry, struct err *e)
{
    AUTO_GRANTS struct grants gone = {0};
    AUTO_GRANTS struct grants left = {0};
    bool is_package = preset_is_for_packages(json_text_at(entry, "preset", ""));
    if (grants_add_one(&gone, entry, e) < 0 || load_grants(revision, !is_package, &left, e) < 0)
        return -1;
    const struct grant *wider = NULL;
    for (size_t i = 0; i < gone.count; i++) {
        struct selection s = grants_select(&left, &gone.items[i].hosts, gone.items[i].port);
        if (!selection_covers(&s, &gone.items[i]))
            return 0;
        wider = s.narrowest;
    }
    return wider ? refuse_still_allowed(json_text_at(entry, "rule", ""), wider, e) : 0;
}

static bool cut_off(json_t *entries, const json_t *rule)
{
    const json_t *ports = json_object_get(rule, "ports");
    uint16_t port =
        json_array_size(ports) == 1 ? (uint16_t)json_integer_value(json_array_get(ports, 0)) : 0;
    bool found = false;
    for (size_t i = json_array_size(entries); i-- > 0;)
        found = cut_port(entries, i, json_object_get(rule, "host"), port) || found;
    return found;
}

/* Returns the entry that it removed, or NULL. */
static json_t *remove_entry(json_t *revision, const json_t *rule)
{
    AUTO_JSON json_t *text = rule_text(rule);
    json_t *entries = json_object_get(revision, "rules"), *removed = NULL;
    for (size_t i = json_array_size(entries); i-- > 0;) {
        if (!json_equal(json_object_get(json_array_get(entries, i), "rule"), text))
            continue;
        json_decref(removed);
        removed = json_incref(json_array_get(entries, i));
        json_array_remove(entries, i);
    }
    if (removed && json_object_get(rule, "preset"))
        mirror_forget(json_text_at(rule, "preset", ""), json_object_get(revision, "secrets"));
    return removed;
}

/* Appends what to check once all are gone: a bare rule's text, or the entry of any other. */
static int revoke_rule(json_t *revision, const json_t *given, json_t *revoked, struct err *e)
{
    AUTO_JSON json_t *rule = rule_read_loosely(given, e);
    if (!rule)
        return -1;
    json_t *gone = NULL;
    if (!is_bare(given, rule))
        gone = remove_entry(revision, rule);
    else if (cut_off(json_object_get(revision, "rules"), rule))
        gone = json_deep_copy(given);
    else if (check_cut_off(revision, json_string_value(given), e) < 0)
        return -1;
    if (gone)
        return json_array_append_new(revoked, gone);
    AUTO_JSON json_t *text = rule_text(rule);
    err_set(e, &ERR_INVALID, "the box has no rule %.300s", json_string_value(text));
    return err_remedy(e, "%s", LOOK_IT_UP);
}

json_t *policy_narrow(const json_t *revision, const json_t *rules, const json_t *secrets,
                      struct err *e)
{
    if (revision_check_version(revision, e) < 0 || revision_check_list(rules, "allow", e) < 0 ||
        revision_check_list(secrets, "secrets", e) < 0)
        return NULL;
    AUTO_JSON json_t *next = json_deep_copy(revision);
    AUTO_JSON json_t *revoked = json_array();
    size_t i;
    json_t *item;
    json_array_foreach (rules, i, item)
        if (revoke_rule(next, item, revoked, e) < 0)
            return NULL;
    json_array_foreach (secrets, i, item)
        if (withdraw_secret(next, item, e) < 0)
            return NULL;
    json_array_foreach (revoked, i, item)
        if ((json_is_string(item) ? check_cut_off(next, json_string_value(item), e)
                                  : check_gone(next, item, e)) < 0)
            return NULL;
    if (no_gain_ensure(revision, next, e) < 0)
        return NULL;
    return revision_finish(next, e) < 0 ? NULL : json_incref(next);
}
