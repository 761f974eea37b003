#include "policy/ceiling.h"

#include "base/mem.h"
#include "base/units.h"
#include "policy/drive.h"
#include "policy/grant.h"
#include "policy/part.h"
#include "policy/preset.h"
#include "policy/rule.h"
#include "policy/secret.h"
#include "policy/tools/behalf.h"
#include "json/list.h"

#include <string.h>

const json_t *ceiling_of(const json_t *manifest)
{
    return json_object_get(manifest, "ceiling");
}

const json_t *ceiling_of_principal(const json_t *manifest, const char *principal)
{
    return ceiling_of(json_object_get(json_object_get(manifest, "principals"), principal));
}

int ceiling_refuse(const char *what, const char *fix, struct err *e)
{
    err_set(e, &ERR_FORBIDDEN, CEILING_REFUSAL "%s", what);
    return err_remedy(
        e, "%.280s, or ask the operator to raise `ceiling` in HUTCH_HOME/manifest.yaml.", fix);
}

static json_t *entry_named(const json_t *entries, const char *text)
{
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (strcmp(json_text_at(json_array_get(entries, i), "rule", ""), text) == 0)
            return json_array_get(entries, i);
    return NULL;
}

/* A package preset stands for the box's own mirrors. They are private, so they must shut out the
 * ceiling's wider rules here just as they do the box's. */
static json_t *read_entries(const json_t *given, const json_t *box_entries, struct err *e)
{
    AUTO_JSON json_t *entries = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        AUTO_JSON json_t *rule = rule_read_loosely(json_array_get(given, i), e);
        if (!rule)
            return NULL;
        json_t *entry = entry_make(rule, "ceiling");
        const json_t *in_box = entry_named(box_entries, json_text_at(entry, "rule", ""));
        if (in_box && preset_is_for_packages(json_text_at(rule, "preset", "")))
            json_object_set(entry, "expands", json_object_get(in_box, "expands"));
        json_array_append_new(entries, entry);
    }
    return json_incref(entries);
}

static int refuse_rule(const char *text, const json_t *allowed, const struct grant *closest,
                       struct err *e)
{
    AUTO_FREE char *what = mem_format("%.300s", text);
    AUTO_BUF struct buf fix = {.max = MIB(1)};
    AUTO_JSON json_t *texts = json_array();
    for (size_t i = 0; i < json_array_size(allowed); i++)
        json_array_append(texts, json_object_get(json_array_get(allowed, i), "rule"));
    if (closest) {
        buf_printf(&fix, "Stay within its rule %s", closest->text);
    } else {
        buf_printf(&fix, "%s", json_array_size(texts) ? "Stay within " : "Leave it out");
        list_summarise(&fix, texts);
    }
    return ceiling_refuse(what, buf_str(&fix), e);
}

static int refuse_asked(const char *text, const struct grant *ask, struct err *e)
{
    AUTO_FREE char *what = mem_format("%.200s, since %.200s is under its `ask`", text, ask->text);
    return ceiling_refuse(what, "Leave it out", e);
}

static int check_cap(const char *key, uint64_t asked, uint64_t most, struct err *e)
{
    if (asked <= most)
        return 0;
    AUTO_FREE char *what = mem_format("%s %s", key, units_size(asked).text);
    AUTO_FREE char *fix = mem_format("Ask for at most %s", units_size(most).text);
    return ceiling_refuse(what, fix, e);
}

static int check_rule_caps(const struct selection *s, const struct grant *wanted, struct err *e)
{
    for (const struct grant *own = NULL; (own = selection_next(s, own));)
        for (size_t i = 0; i < ARRAY_LEN(RULE_CAPS); i++)
            if (json_object_get(own->rule, RULE_CAPS[i]) &&
                check_cap(RULE_CAPS[i], (uint64_t)json_integer_at(wanted->rule, RULE_CAPS[i]),
                          (uint64_t)json_integer_at(own->rule, RULE_CAPS[i]), e) < 0)
                return -1;
    return 0;
}

static int check_entry(json_t *entry, const json_t *allowed, const struct grants *ceiling,
                       struct err *e)
{
    const char *text = json_text_at(entry, "rule", "");
    if (preset_is_for_packages(json_text_at(entry, "preset", "")) && !entry_named(allowed, text))
        return refuse_rule(text, allowed, NULL, e);
    AUTO_GRANTS struct grants wanted = {0};
    if (grants_add_one(&wanted, entry, e) < 0)
        return -1;
    for (size_t i = 0; i < wanted.count; i++) {
        const struct grant *grant = &wanted.items[i];
        struct selection s = grants_select(ceiling, &grant->hosts, grant->port);
        if (s.ask && !s.narrowest)
            return refuse_asked(text, s.ask, e);
        if (!selection_covers(&s, grant))
            return refuse_rule(text, allowed, s.narrowest, e);
        if (check_rule_caps(&s, grant, e) < 0)
            return -1;
    }
    return 0;
}

/* The box gets the ceiling's own caps, rather than a copy for each rule beneath them, so that more
 * rules do not mean more bytes. */
static int inherit_caps(const json_t *network, const json_t *allowed, json_t *revision,
                        struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(RULE_CAPS); i++) {
        const json_t *most = json_object_get(network, RULE_CAPS[i]);
        const json_t *asked = json_object_get(revision, RULE_CAPS[i]);
        if (most && asked && check_cap(RULE_CAPS[i], shape_bytes(asked), shape_bytes(most), e) < 0)
            return -1;
        if (most && !asked)
            json_object_set_new(revision, RULE_CAPS[i],
                                json_integer((json_int_t)shape_bytes(most)));
    }
    for (size_t i = 0; i < json_array_size(allowed); i++) {
        json_t *entry = json_array_get(allowed, i);
        const json_t *rule = json_array_get(json_object_get(entry, "expands"), 0);
        if (json_object_get(rule, RULE_CAPS[0]) || json_object_get(rule, RULE_CAPS[1]))
            list_add(json_object_get(revision, "ceiling_caps"), json_incref(entry));
    }
    return 0;
}

int ceiling_apply_network(const json_t *network, json_t *revision, struct err *e)
{
    const json_t *entries = json_object_get(revision, "rules");
    AUTO_JSON json_t *allowed = read_entries(json_object_get(network, "allow"), entries, e);
    AUTO_JSON json_t *asks = read_entries(json_object_get(network, "ask"), NULL, e);
    AUTO_GRANTS struct grants ceiling = {0};
    if (!allowed || !asks || grants_add(&ceiling, allowed, false, e) < 0 ||
        grants_add(&ceiling, asks, true, e) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (check_entry(json_array_get(entries, i), allowed, &ceiling, e) < 0)
            return -1;
    for (size_t i = 0; json_array_size(entries) > 0 && i < json_array_size(asks); i++)
        list_add(json_object_get(revision, "ask"), json_incref(json_array_get(asks, i)));
    return inherit_caps(network, allowed, revision, e);
}

static int check_secret(const char *name, const json_t *secret, const json_t *listed, struct err *e)
{
    static const char *const fixed[] = {"from", "as"};
    AUTO_JSON json_t *most = secret_read(name, listed);
    AUTO_FREE char *what = mem_format("the secret %s%s", name, listed ? " in this form" : "");
    if (!listed)
        return ceiling_refuse(what, "Leave it out", e);
    struct hosts hosts;
    uint16_t port;
    for (size_t i = 0; secret_host(secret, i, &hosts, &port); i++)
        if (!secret_reaches(most, &hosts, port))
            return ceiling_refuse(what, "Bind it only to the hosts that the ceiling lists", e);
    for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
        if (json_object_get(listed, fixed[i]) &&
            !json_equal(json_object_get(secret, fixed[i]), json_object_get(most, fixed[i])))
            return ceiling_refuse(what, "Give it the ceiling's `from` and `as`", e);
    if (json_object_get(secret, "foreign_credentials") &&
        !json_object_get(most, "foreign_credentials"))
        return ceiling_refuse(what, "Leave `foreign_credentials` out", e);
    if (json_object_get(secret, "plain_http") && !json_object_get(most, "plain_http"))
        return ceiling_refuse(what, "Send it only over TLS", e);
    return 0;
}

int ceiling_apply_secrets(const json_t *ceiling, const json_t *revision, struct err *e)
{
    const json_t *listed = json_object_get(ceiling, "secrets"), *secret;
    const char *name;
    json_object_foreach (json_object_get(revision, "secrets"), name, secret)
        if (listed && !secret_is_a_mirrors(secret) &&
            check_secret(name, secret, json_object_get(listed, name), e) < 0)
            return -1;
    return 0;
}

int ceiling_apply(const json_t *manifest, json_t *revision, struct err *e)
{
    const json_t *ceiling = ceiling_of(manifest);
    if (behalf_bound(manifest, revision, e) < 0)
        return -1;
    if (!ceiling)
        return 0;
    if (ceiling_apply_secrets(ceiling, revision, e) < 0 ||
        drive_apply_ceiling(ceiling, revision, e) < 0 ||
        parts_bound(ceiling, false, revision, e) < 0)
        return -1;
    return ceiling_apply_network(json_object_get(ceiling, "network"), revision, e);
}
