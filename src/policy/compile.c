#include "policy/compile.h"

#include "base/mem.h"
#include "policy/box_settings.h"
#include "policy/ceiling.h"
#include "policy/drive.h"
#include "policy/grant.h"
#include "policy/mirror.h"
#include "policy/part.h"
#include "policy/preset.h"
#include "policy/profile.h"
#include "policy/revision.h"
#include "policy/rule.h"
#include "policy/secret.h"
#include "policy/tools/servers.h"
#include "json/list.h"

#include <string.h>

struct draft {
    const struct policy_inputs *inputs;
    bool for_review;
    json_t *revision;
    json_t *newly_bound; /* {NAME: {hosts}}: only these may imply a rule */
};

static void draft_free(struct draft *d)
{
    json_decref(d->revision);
    json_decref(d->newly_bound);
}

#define AUTO_DRAFT __attribute__((cleanup(draft_free)))

static int check_lists(const struct policy_inputs *inputs, struct err *e)
{
    if (revision_check_list(inputs->allow, "allow", e) < 0)
        return -1;
    return revision_check_list(inputs->secrets, "secrets", e);
}

/* Takes entry. It replaces one with the same text, unless either is implied by a secret. */
static void put_entry(json_t *entries, json_t *entry)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *old = json_array_get(entries, i);
        if (json_equal(json_object_get(old, "rule"), json_object_get(entry, "rule")) &&
            !json_object_get(old, "secret")) {
            json_array_set_new(entries, i, entry);
            return;
        }
    }
    json_array_append_new(entries, entry);
}

static int add_rule(struct draft *d, const json_t *given, const char *origin, struct err *e)
{
    AUTO_JSON json_t *rule = rule_read(given, e);
    if (!rule)
        return -1;
    json_t *entry = entry_make(rule, origin), *secrets = json_object_get(d->revision, "secrets");
    put_entry(json_object_get(d->revision, "rules"), entry);
    if (revision_check_counts(d->revision, e) < 0)
        return -1;
    const char *preset = json_text_at(rule, "preset", "");
    if (!preset_is_for_packages(preset) || d->for_review)
        return 0;
    mirror_forget(preset, secrets);
    return mirror_expand(preset, d->inputs->mirrors, json_object_get(entry, "expands"), secrets, e);
}

static int bind_host(json_t *secrets, const struct secret_flag *flag, struct err *e)
{
    if (!json_object_get(secrets, flag->name))
        json_object_set_new(secrets, flag->name, json_pack("{s:[]}", "hosts"));
    json_t *hosts = json_object_get(json_object_get(secrets, flag->name), "hosts");
    uint16_t port = flag->port ? flag->port : SECRET_DEFAULT_PORT;
    list_add(hosts, json_string(hosts_format(&flag->hosts, port).text));
    if (json_array_size(hosts) <= SECRET_MAX_HOSTS)
        return 0;
    err_set(e, &ERR_TOO_LARGE, "a secret can have at most %d hosts", SECRET_MAX_HOSTS);
    return err_remedy(e, "Use a wildcard, as in %s@*.example.com.", flag->name);
}

static int add_secret_object(struct draft *d, const json_t *given, struct err *e)
{
    const char *name = json_text_at(given, "name", "");
    AUTO_JSON json_t *settings = json_copy((json_t *)given);
    json_object_del(settings, "name");
    AUTO_JSON json_t *named = json_pack("{s:O}", name, settings);
    if (json_object_get(settings, "from"))
        return err_set(e, &ERR_INVALID, "a secret in `secrets` takes its value from secret_values");
    if (shape_check(&SECRETS_SHAPE, named, "secrets", NULL, e) < 0)
        return -1;
    json_object_set_new(d->newly_bound, name, secret_read(name, settings));
    return json_object_set_new(json_object_get(d->revision, "secrets"), name,
                               secret_read(name, settings));
}

static int add_secret_flag(struct draft *d, const json_t *given, struct err *e)
{
    if (json_is_object(given))
        return add_secret_object(d, given, e);
    json_t *secrets = json_object_get(d->revision, "secrets");
    struct secret_flag flag;
    if (secret_flag_parse(given, &flag, e) < 0)
        return -1;
    if (!flag.has_host) {
        err_set(e, &ERR_INVALID, "a secret needs the host that may receive it");
        return err_remedy(e, "Write NAME@HOST, such as GITHUB_TOKEN@api.github.com.");
    }
    if (bind_host(secrets, &flag, e) < 0 || bind_host(d->newly_bound, &flag, e) < 0)
        return -1;
    return json_object_set_new(json_object_get(secrets, flag.name), "from",
                               json_pack("{s:s}", "env", flag.name));
}

static int imply_rule(const struct grants *listed, const char *name, const struct hosts *hosts,
                      uint16_t port, json_t *implied, struct err *e)
{
    struct selection s = grants_select(listed, hosts, port);
    if (hosts_are_private(hosts) && !s.private) {
        err_set(e, &ERR_INVALID, "the secret %s is for %s, which is private and has no rule", name,
                hosts_format(hosts, port).text);
        return err_remedy(e, "Add --allow '{host: %s, port: %u, private: true}'.", hosts->name.text,
                          port);
    }
    if (s.narrowest || s.ask)
        return 0;
    AUTO_JSON json_t *rule = rule_for(hosts, port);
    AUTO_FREE char *origin = mem_format("secret %s", name);
    json_t *entry = entry_make(rule, origin);
    json_object_set_new(entry, "secret", json_string(name));
    return json_array_append_new(implied, entry);
}

static int imply_rules(struct draft *d, struct err *e)
{
    json_t *entries = json_object_get(d->revision, "rules");
    AUTO_JSON json_t *listed = json_array();
    AUTO_JSON json_t *implied = json_array();
    AUTO_GRANTS struct grants grants = {0};
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (!json_object_get(json_array_get(entries, i), "secret"))
            json_array_append(listed, json_array_get(entries, i));
    if (grants_add(&grants, listed, false, e) < 0 ||
        grants_add(&grants, json_object_get(d->revision, "ask"), true, e) < 0)
        return -1;
    const char *name;
    const json_t *secret;
    json_object_foreach (d->newly_bound, name, secret) {
        /* A tool server has taken it. */
        if (!json_object_get(json_object_get(d->revision, "secrets"), name))
            continue;
        struct hosts hosts;
        uint16_t port;
        for (size_t i = 0; secret_host(secret, i, &hosts, &port); i++)
            if (imply_rule(&grants, name, &hosts, port, implied, e) < 0)
                return -1;
    }
    for (size_t i = 0; i < json_array_size(implied); i++)
        list_add(entries, json_incref(json_array_get(implied, i)));
    return 0;
}

static int add_flags_and_finish(struct draft *d, struct err *e)
{
    const struct policy_inputs *inputs = d->inputs;
    if (check_lists(inputs, e) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(inputs->allow); i++)
        if (add_rule(d, json_array_get(inputs->allow, i), ORIGIN_FLAG, e) < 0)
            return -1;
    for (size_t i = 0; i < json_array_size(inputs->secrets); i++)
        if (add_secret_flag(d, json_array_get(inputs->secrets, i), e) < 0)
            return -1;
    if (imply_rules(d, e) < 0 || ceiling_apply(inputs->manifest, d->revision, e) < 0)
        return -1;
    return revision_finish(d->revision, e);
}

static int add_profile(struct draft *d, const json_t *profile, struct err *e)
{
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(profile, "allow"), i, item)
        if (add_rule(d, json_object_get(item, "rule"), json_text_at(item, "origin", ""), e) < 0)
            return -1;
    json_array_foreach (json_object_get(profile, "ask"), i, item) {
        AUTO_JSON json_t *rule = rule_read_loosely(json_object_get(item, "rule"), e);
        if (!rule || revision_check_counts(d->revision, e) < 0)
            return -1;
        put_entry(json_object_get(d->revision, "ask"),
                  entry_make(rule, json_text_at(item, "origin", "")));
    }
    const char *name;
    json_object_foreach (json_object_get(profile, "secrets"), name, item) {
        json_object_set_new(json_object_get(d->revision, "secrets"), name, secret_read(name, item));
        json_object_set_new(d->newly_bound, name, secret_read(name, item));
    }
    for (i = 0; i < ARRAY_LEN(RULE_CAPS); i++)
        if ((item = json_object_get(profile, RULE_CAPS[i])))
            json_object_set_new(d->revision, RULE_CAPS[i],
                                json_integer((json_int_t)shape_bytes(item)));
    json_t *drive = drive_rules_read(json_object_get(profile, "drive"));
    if (drive)
        json_object_set_new(d->revision, "drive", drive);
    return 0;
}

static const char *risk_of(const json_t *manifest, const json_t *profile)
{
    const char *own = json_text_at(profile, "risk", NULL);
    const char *least = json_text_at(ceiling_of(manifest), "risk", NULL);
    return level_of(RISK_LEVELS, least) > level_of(RISK_LEVELS, own) ? least : own;
}

static json_t *compile(const struct policy_inputs *inputs, bool for_review, struct err *e)
{
    AUTO_JSON json_t *profile = profile_resolve(inputs, e);
    if (!profile)
        return NULL;
    const char *risk = risk_of(inputs->manifest, profile);
    json_t *box = box_settings(inputs, profile, risk, e);
    if (!box)
        return NULL;
    AUTO_DRAFT struct draft d = {inputs, for_review, NULL, json_object()};
    d.revision = json_pack("{s:i,s:O,s:s?,s:o,s:[],s:[],s:[],s:{}}", "version", REVISION_VERSION,
                           "profile", json_object_get(profile, "name"), "risk", risk, "box", box,
                           "rules", "ask", "ceiling_caps", "secrets");
    if (add_profile(&d, profile, e) < 0 || parts_compile(inputs, profile, d.revision, e) < 0 ||
        add_flags_and_finish(&d, e) < 0)
        return NULL;
    json_t *warnings = json_object_get(d.revision, "warnings");
    if (level_of(RISK_LEVELS, risk) > 0 && !box_settings_tier_for(inputs->manifest, risk))
        list_add(warnings,
                 json_sprintf("risk %s has no effect: no manifest maps it to a tier", risk));
    return json_incref(d.revision);
}

json_t *policy_compile(const struct policy_inputs *inputs, struct err *e)
{
    return compile(inputs, false, e);
}

json_t *revision_for_review(const struct policy_inputs *inputs, struct err *e)
{
    return compile(inputs, true, e);
}

json_t *policy_widen(const json_t *revision, const struct policy_inputs *inputs, struct err *e)
{
    if (revision_check_version(revision, e) < 0)
        return NULL;
    AUTO_DRAFT struct draft d = {inputs, false, json_deep_copy(revision), json_object()};
    return add_flags_and_finish(&d, e) < 0 ? NULL : json_incref(d.revision);
}

json_t *policy_read_secrets(const json_t *given, struct err *e)
{
    AUTO_DRAFT struct draft d = {.revision = json_pack("{s:{}}", "secrets"),
                                 .newly_bound = json_object()};
    if (revision_check_list(given, "secrets", e) < 0)
        return NULL;
    for (size_t i = 0; i < json_array_size(given); i++)
        if (add_secret_flag(&d, json_array_get(given, i), e) < 0)
            return NULL;
    return json_incref(json_object_get(d.revision, "secrets"));
}

static int note_preset(json_t *presets, const json_t *given, struct err *e)
{
    AUTO_JSON json_t *rule = rule_read(given, e);
    if (preset_is_for_packages(json_text_at(rule, "preset", "")))
        list_add(presets, json_incref(json_object_get(rule, "preset")));
    return rule ? 0 : -1;
}

json_t *policy_presets_wanted(const struct policy_inputs *inputs, struct err *e)
{
    AUTO_JSON json_t *profile = profile_resolve(inputs, e);
    AUTO_JSON json_t *presets = json_array();
    if (!profile || check_lists(inputs, e) < 0)
        return NULL;
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(profile, "allow"), i, item)
        if (note_preset(presets, json_object_get(item, "rule"), e) < 0)
            return NULL;
    AUTO_JSON json_t *others = servers_list_rules(inputs, profile);
    json_array_extend(others, (json_t *)inputs->allow);
    json_array_foreach (others, i, item)
        if (note_preset(presets, item, e) < 0)
            return NULL;
    return json_incref(presets);
}
