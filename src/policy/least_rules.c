#include "policy/review.h"

#include "policy/decide.h"
#include "policy/remedy.h"
#include "policy/rule.h"
#include "policy/rule_text.h"
#include "json/list.h"

/* Whether two rules differ in nothing but this member. */
static bool alike_but_for(const json_t *a, const json_t *b, const char *key)
{
    AUTO_JSON json_t *copy = json_copy((json_t *)a);
    return json_object_get(a, key) && json_object_set(copy, key, json_object_get(b, key)) == 0 &&
           json_equal(copy, b);
}

static bool merge(json_t *into, const json_t *rule)
{
    json_t *paths = json_object_get(into, "paths"), *ports = json_object_get(into, "ports");
    json_t *path = json_array_get(json_object_get(rule, "paths"), 0);
    const json_t *port = json_array_get(json_object_get(rule, "ports"), 0);
    if (alike_but_for(into, rule, "paths") &&
        (list_has(paths, path) || json_array_size(paths) < RULE_MAX_PATHS))
        list_add(paths, json_incref(path));
    else if (!paths && alike_but_for(into, rule, "ports") &&
             (list_has(ports, port) || json_array_size(ports) < POLICY_MAX_PORTS))
        rule_add_port(ports, (uint16_t)json_integer_value(port));
    else
        return false;
    return true;
}

static void add_rule(json_t *rules, json_t *rule)
{
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (merge(json_array_get(rules, i), rule))
            return;
    json_array_append(rules, rule);
}

/* Any rule for a host answers a look-up, and one for a whole port answers its requests. */
static bool is_answered(const json_t *rules, const json_t *rule, bool is_lookup)
{
    const json_t *port = json_array_get(json_object_get(rule, "ports"), 0), *other;
    size_t i;
    json_array_foreach (rules, i, other) {
        if (!json_equal(json_object_get(other, "host"), json_object_get(rule, "host")))
            continue;
        if (is_lookup || (!json_object_get(other, "methods") &&
                          list_has(json_object_get(other, "ports"), port) &&
                          (json_object_get(other, "private") || !json_object_get(rule, "private"))))
            return true;
    }
    return false;
}

/* Wider remedies come first, so that they can answer the narrower. */
enum pass { PASS_PRIVATE, PASS_CONNECTIONS, PASS_REQUESTS, PASS_LOOKUPS };

static enum pass pass_of(const struct denial *denial)
{
    if (!denial->port)
        return PASS_LOOKUPS;
    if (denial->reason == DENIAL_REQUEST)
        return PASS_REQUESTS;
    return denial->reason == DENIAL_PRIVATE ? PASS_PRIVATE : PASS_CONNECTIONS;
}

json_t *policy_suggest(const json_t *denials)
{
    AUTO_JSON json_t *rules = json_array();
    json_t *allow = json_array(), *ungrantable = json_array(), *item;
    size_t i;
    for (enum pass pass = PASS_PRIVATE; pass <= PASS_LOOKUPS; pass++) {
        json_array_foreach (denials, i, item) {
            struct denial denial;
            if (!denial_read(item, &denial) || pass_of(&denial) != pass)
                continue;
            AUTO_JSON json_t *rule = remedy_rule(&denial);
            if (!rule)
                list_add(ungrantable, denial_describe(&denial));
            else if (pass == PASS_LOOKUPS && !is_answered(rules, rule, true))
                json_array_append(rules, rule);
            else if (pass != PASS_LOOKUPS && !is_answered(rules, rule, false))
                add_rule(rules, rule);
        }
    }
    json_array_foreach (rules, i, item)
        json_array_append_new(allow, rule_text(item));
    return json_pack("{s:o,s:o}", "allow", allow, "ungrantable", ungrantable);
}
