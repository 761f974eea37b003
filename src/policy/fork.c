#include "policy/fork.h"

#include "policy/box_settings.h"
#include "policy/budget/caps.h"
#include "policy/ceiling.h"
#include "policy/loaded.h"
#include "policy/mirror.h"
#include "policy/no_gain.h"
#include "policy/revision.h"
#include "policy/rule.h"
#include "policy/rule_text.h"
#include "policy/secret.h"
#include "json/list.h"

#include <string.h>

static int refuse(const char *option, const char *text, struct err *e)
{
    err_set(e, &ERR_FORBIDDEN, "a fork cannot have %s %.300s, since its parent does not", option,
            text);
    return err_remedy(e, "Give some of what `hutch inspect` lists for the parent, or add it "
                         "afterwards with `hutch allow`.");
}

/* Whether the entry is for just this host, and only on these ports; NULL stands for any. */
static bool is_for(const json_t *entry, const json_t *host, const json_t *ports)
{
    const json_t *rule = json_array_get(json_object_get(entry, "expands"), 0);
    const json_t *own = json_object_get(rule, "ports");
    bool within =
        !json_object_get(entry, "preset") && json_equal(json_object_get(rule, "host"), host);
    for (size_t i = 0; ports && i < json_array_size(own); i++)
        within = within && list_has(ports, json_array_get(own, i));
    return within;
}

/* A rule's own text keeps it. HOST or HOST:PORT alone keeps all for that place, with their pins and
 * their restrictions. Returns whether there was any. */
static bool keep_named(const json_t *entries, const json_t *given, const json_t *rule, json_t *kept)
{
    const char *text = json_is_string(given) ? json_string_value(given) : "{";
    bool is_bare = *text != '{' && json_object_size(rule) == 2, found = false;
    const json_t *ports = json_object_get(rule, "ports");
    AUTO_JSON json_t *spelling = rule_text(rule);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        if (!json_equal(json_object_get(entry, "rule"), spelling) &&
            !(is_bare && is_for(entry, json_object_get(rule, "host"),
                                json_array_size(ports) == 1 ? ports : NULL)))
            continue;
        list_add(kept, json_deep_copy(entry));
        found = true;
    }
    return found;
}

/* 1 if the parent may do all that this entry allows. */
static int is_covered(const struct policy *parent, json_t *entry, struct err *e)
{
    AUTO_GRANTS struct grants wanted = {0};
    if (grants_add_one(&wanted, entry, e) < 0)
        return -1;
    bool covered = wanted.count > 0 && !json_object_get(entry, "preset");
    for (size_t i = 0; covered && i < wanted.count; i++) {
        const struct grant *grant = &wanted.items[i];
        struct selection s = grants_select(&parent->grants, &grant->hosts, grant->port);
        covered = selection_covers(&s, grant);
    }
    return covered;
}

static int keep_rule(const struct policy *parent, const json_t *given, const char *origin,
                     json_t *kept, struct err *e)
{
    AUTO_JSON json_t *named = rule_read_loosely(given, e);
    if (!named)
        return -1;
    if (keep_named(json_object_get(parent->revision, "rules"), given, named, kept))
        return 0;
    AUTO_JSON json_t *rule = rule_read(given, e);
    AUTO_JSON json_t *entry = rule ? entry_make(rule, origin) : NULL;
    int covered = entry ? is_covered(parent, entry, e) : -1;
    if (covered == 0)
        return refuse("--allow", json_text_at(entry, "rule", ""), e);
    if (covered > 0)
        list_add(kept, json_incref(entry));
    return covered;
}

/* Adds to {NAME: [HOST:PORT]}. */
static int keep_secret(const json_t *secrets, const json_t *given, json_t *kept, struct err *e)
{
    struct secret_flag flag;
    if (secret_flag_parse(given, &flag, e) < 0)
        return -1;
    const json_t *secret = json_object_get(secrets, flag.name);
    if (!json_object_get(kept, flag.name))
        json_object_set_new(kept, flag.name, json_array());
    json_t *list = json_object_get(kept, flag.name);
    bool found = false;
    struct hosts hosts;
    uint16_t port;
    for (size_t i = 0; secret_host(secret, i, &hosts, &port); i++) {
        if (flag.has_host &&
            (!hosts_contain(&hosts, &flag.hosts) || (flag.port && flag.port != port)))
            continue;
        list_add(list, json_string(hosts_format(flag.has_host ? &flag.hosts : &hosts, port).text));
        found = true;
    }
    return found ? 0 : refuse("--secret", json_string_value(given), e);
}

static bool is_reachable(const json_t *secret, const struct grants *grants)
{
    struct hosts hosts;
    uint16_t port;
    for (size_t i = 0; secret_host(secret, i, &hosts, &port); i++)
        for (const struct grant *g = grants->items; g < grants->items + grants->count; g++)
            if (g->port == port &&
                (hosts_contain(&g->hosts, &hosts) || hosts_contain(&hosts, &g->hosts)))
                return true;
    return false;
}

/* The rules that a kept secret's hosts need, as --secret allows its host in a new box. Those that
 * were only implied by a secret or a host that is not kept go. */
static int follow_secrets(const struct policy *parent, json_t *kept, json_t *rules, struct err *e)
{
    for (size_t i = json_array_size(rules); i-- > 0;)
        if (json_object_get(json_array_get(rules, i), "secret"))
            json_array_remove(rules, i);
    AUTO_GRANTS struct grants listed = {0};
    AUTO_JSON json_t *before = json_copy(rules);
    if (grants_add(&listed, before, false, e) < 0)
        return -1;
    const char *name;
    const json_t *list;
    json_object_foreach (kept, name, list) {
        AUTO_JSON json_t *secret = json_pack("{s:O}", "hosts", list);
        struct hosts hosts;
        uint16_t port;
        for (size_t i = 0; secret_host(secret, i, &hosts, &port); i++)
            if (!grants_select(&listed, &hosts, port).narrowest &&
                grants_select(&parent->grants, &hosts, port).narrowest &&
                keep_rule(parent, json_array_get(list, i), "fork", rules, e) < 0)
                return -1;
    }
    return 0;
}

static int narrow_secrets(const struct policy *parent, const json_t *given, json_t *revision,
                          struct err *e)
{
    json_t *secrets = json_object_get(revision, "secrets"), *secret;
    AUTO_JSON json_t *kept = json_object();
    for (size_t i = 0; i < json_array_size(given); i++)
        if (keep_secret(secrets, json_array_get(given, i), kept, e) < 0)
            return -1;
    const char *name;
    void *next;
    json_object_foreach_safe(secrets, next, name, secret)
    {
        if (json_object_get(kept, name))
            json_object_set(secret, "hosts", json_object_get(kept, name));
        else if (!secret_is_a_mirrors(secret))
            json_object_del(secrets, name);
    }
    return follow_secrets(parent, kept, json_object_get(revision, "rules"), e);
}

static bool has_preset(const json_t *rules, const char *preset)
{
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (strcmp(json_text_at(json_array_get(rules, i), "preset", ""), preset) == 0)
            return true;
    return false;
}

/* A fork holds no secret that it could not use. */
static int drop_idle_secrets(json_t *revision, struct err *e)
{
    json_t *secrets = json_object_get(revision, "secrets"), *secret;
    const json_t *rules = json_object_get(revision, "rules");
    const json_t *presets = json_object_get(revision, "presets");
    for (size_t i = 0; i < json_array_size(presets); i++)
        if (!has_preset(rules, list_text(presets, i)))
            mirror_forget(list_text(presets, i), secrets);
    AUTO_GRANTS struct grants grants = {0};
    if (grants_add(&grants, rules, false, e) < 0)
        return -1;
    const char *name;
    void *next;
    json_object_foreach_safe(secrets, next, name, secret) if (!is_reachable(secret, &grants))
        json_object_del(secrets, name);
    return 0;
}

static int narrow(const json_t *before, const struct policy_inputs *inputs, json_t *revision,
                  struct err *e)
{
    AUTO_POLICY struct policy *parent = policy_load(before, e);
    if (!parent)
        return -1;
    json_t *rules = json_object_get(revision, "rules");
    if (inputs->allow)
        json_array_clear(rules);
    for (size_t i = 0; i < json_array_size(inputs->allow); i++)
        if (keep_rule(parent, json_array_get(inputs->allow, i), "fork", rules, e) < 0)
            return -1;
    if ((inputs->secrets && narrow_secrets(parent, inputs->secrets, revision, e) < 0) ||
        drop_idle_secrets(revision, e) < 0)
        return -1;
    return no_gain_ensure(before, revision, e);
}

json_t *policy_fork(const json_t *parent, const struct policy_inputs *inputs, struct err *e)
{
    if (revision_check_version(parent, e) < 0 ||
        revision_check_list(inputs->allow, "allow", e) < 0 ||
        revision_check_list(inputs->secrets, "secrets", e) < 0)
        return NULL;
    const char *risk = json_text_at(parent, "risk", NULL);
    const char *least = json_text_at(ceiling_of(inputs->manifest), "risk", NULL);
    AUTO_JSON json_t *settled = box_settings(
        inputs, NULL, level_of(RISK_LEVELS, least) > level_of(RISK_LEVELS, risk) ? least : risk, e);
    AUTO_JSON json_t *revision = json_deep_copy(parent);
    json_object_del(revision, "budget");
    json_object_del(revision, "budget_asked");
    prices_adopt(inputs->manifest, revision);
    if (!settled || caps_ask(json_object_get(inputs->box, "budget"), revision, e) < 0 ||
        ((inputs->allow || inputs->secrets) && narrow(parent, inputs, revision, e) < 0) ||
        ceiling_apply(inputs->manifest, revision, e) < 0 || revision_finish(revision, e) < 0)
        return NULL;
    return json_incref(revision);
}

json_t *policy_keep_for_key(const json_t *whole, const json_t *allow, struct err *e)
{
    AUTO_POLICY struct policy *parent =
        revision_check_list(allow, "allow", e) < 0 ? NULL : policy_load(whole, e);
    AUTO_JSON json_t *revision = json_deep_copy(whole);
    json_t *rules = json_object_get(revision, "rules");
    json_array_clear(rules);
    for (size_t i = 0; parent && i < json_array_size(allow); i++) {
        if (keep_rule(parent, json_array_get(allow, i), "key", rules, e) >= 0)
            continue;
        AUTO_JSON json_t *rule = rule_read_loosely(json_array_get(allow, i), e);
        AUTO_JSON json_t *text = rule ? rule_text(rule) : NULL;
        if (text) {
            err_set(e, &ERR_FORBIDDEN, "profile '%s' of this key does not allow %.300s",
                    json_text_at(whole, "profile", ""), json_string_value(text));
            err_remedy(e, "Get a key that does: give --allow or --profile to `hutch key create` or "
                          "`hutch env`.");
        }
        return NULL;
    }
    if (!parent || drop_idle_secrets(revision, e) < 0 || no_gain_ensure(whole, revision, e) < 0)
        return NULL;
    return json_incref(revision);
}
