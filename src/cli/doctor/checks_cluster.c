/* The rows that take the place of this machine's when boxes run on a cluster. */
#include "cli/doctor/checks.h"

#include "cli/fields.h"

static json_t *check_tier(const struct trial *trial, const json_t *tier)
{
    const char *name = field_text(tier, "name");
    const json_t *enforced = json_object_get(trial->box, "enforced");
    if (!field_is_true(tier, "usable"))
        return checks_finding("warn", field_text(tier, "remedy"), "%s", field_text(tier, "cause"));
    if (!trial->worked || !field_is(trial->box, "isolation", name))
        return checks_finding(
            "ok", NULL,
            "Kubernetes %s would admit its pod; `hutch doctor --isolation %s` tries one",
            field_text(tier, "version"), name);
    return checks_finding("ok", NULL, "Kubernetes %s ran a box on %s, with the RuntimeClass %s",
                          field_text(tier, "version"), field_text(enforced, "node"),
                          json_text_at(enforced, "runtime_class", "that is the default"));
}

static json_t *check_network_policy(const struct trial *trial)
{
    const json_t *enforced = json_object_get(trial->box, "enforced");
    if (!enforced)
        return checks_finding("warn", NULL, "unknown without a box");
    if (field_is(enforced, "own_node", "unreachable"))
        return checks_finding("ok", NULL, "a pod reached neither the canary nor its node");
    return checks_finding("warn", "Have the nodes' firewall drop connections from boxes' pods.",
                          "a pod could not reach the canary, but did reach its own node");
}

bool checks_are_of_cluster(const struct trial *trial)
{
    return json_object_get(json_array_get(json_object_get(trial->tiers, "items"), 0), "backend");
}

void checks_add_cluster(const struct trial *trial, json_t *list)
{
    checks_add_row(list, "network policy", check_network_policy(trial));
    size_t i;
    const json_t *tier;
    json_array_foreach (json_object_get(trial->tiers, "items"), i, tier)
        checks_add_row(list, field_text(tier, "name"), check_tier(trial, tier));
}
