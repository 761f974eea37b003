#include "policy/approvals/asked.h"

#include "policy/ceiling.h"
#include "policy/loaded.h"
#include "policy/rule.h"
#include "json/list.h"

/* It borrows everything, and so does whatever is decided with it. */
static struct policy lifted(const struct policy *policy)
{
    struct policy view = *policy;
    view.grants.lifts_asks = true;
    return view;
}

/* With the `ask` lifted, only the address can still be in the way. */
static void correct(struct denial *denial)
{
    if (denial->reason == DENIAL_APPROVAL) {
        denial->reason = DENIAL_PRIVATE;
        denial->detail[0] = '\0';
    }
}

size_t asked_lookup(const struct policy *policy, const struct host_name *host,
                    uint16_t ports[POLICY_MAX_PORTS], struct denial *denial)
{
    const struct policy view = lifted(policy);
    size_t count = policy_lookup(&view, host, ports, denial);
    if (count == 0)
        correct(denial);
    return count;
}

bool asked_connect(const struct policy *policy, const struct host_name *host, uint16_t port,
                   struct route_grant *out, struct denial *denial)
{
    const struct policy view = lifted(policy);
    if (policy_connect(&view, host, port, out, denial))
        return true;
    correct(denial);
    return false;
}

const char *asked_request(const struct policy *policy, const struct host_name *host, uint16_t port,
                          struct slice method, struct slice target, struct denial *denial)
{
    const struct policy view = lifted(policy);
    return policy_request(&view, host, port, method, target, denial);
}

bool asked_breaks_connection(const struct policy *before, const struct policy *after,
                             const struct host_name *host, uint16_t port)
{
    const struct policy was = lifted(before), now = lifted(after);
    if (policy_breaks_connection(&was, &now, host, port))
        return true;
    if (policy_connect(after, host, port, &(struct route_grant){0}, &(struct denial){0}))
        return false;
    AUTO_JSON json_t *approved = asked_terms(before, host, port);
    AUTO_JSON json_t *current = asked_terms(after, host, port);
    return !json_equal(approved, current);
}

static void add_secrets(const struct policy *policy, const struct host_name *host, uint16_t port,
                        json_t *names)
{
    const struct secret_binding *bound[POLICY_MAX_SECRETS];
    size_t count = policy_secrets(policy, host, port, bound);
    for (size_t i = 0; i < count; i++)
        list_add(names, json_string(bound[i]->name));
}

json_t *asked_terms(const struct policy *policy, const struct host_name *host, uint16_t port)
{
    if (!asked_connect(policy, host, port, &(struct route_grant){0}, &(struct denial){0}))
        return NULL;
    const struct policy view = lifted(policy);
    const struct hosts one = hosts_one(host);
    struct selection s = grants_select(&view.grants, &one, port);
    AUTO_JSON json_t *rules = json_array();
    for (const struct grant *grant = NULL; (grant = selection_next(&s, grant));)
        if (grant->standing != GRANT_ASK)
            list_add(rules, json_string(grant->text));
    AUTO_JSON json_t *secrets = json_array();
    add_secrets(policy, host, port, secrets);
    return json_pack("{s:s,s:i,s:O*,s:O*}", "host", host->text, "port", port, "rules",
                     json_array_size(rules) ? rules : NULL, "secrets",
                     json_array_size(secrets) ? secrets : NULL);
}

static json_t *read_entries(const json_t *given, struct err *e)
{
    AUTO_JSON json_t *entries = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        AUTO_JSON json_t *rule = rule_read_loosely(json_array_get(given, i), e);
        if (!rule)
            return NULL;
        json_array_append_new(entries, entry_make(rule, "ceiling"));
    }
    return json_incref(entries);
}

int asked_check_ceiling(const struct policy *policy, const struct host_name *host, uint16_t port,
                        const json_t *network, struct err *e)
{
    AUTO_JSON json_t *allowed = read_entries(json_object_get(network, "allow"), e);
    AUTO_JSON json_t *asks = read_entries(json_object_get(network, "ask"), e);
    AUTO_GRANTS struct grants ceiling = {.lifts_asks = true};
    if (!allowed || !asks || grants_add(&ceiling, allowed, false, e) < 0 ||
        grants_add(&ceiling, asks, true, e) < 0)
        return -1;
    const struct policy view = lifted(policy);
    const struct hosts one = hosts_one(host);
    struct selection most = grants_select(&ceiling, &one, port);
    struct selection wanted = grants_select(&view.grants, &one, port);
    for (const struct grant *grant = NULL; (grant = selection_next(&wanted, grant));)
        if (!selection_covers(&most, grant))
            return ceiling_refuse(host_format(host, port).text, "Do without it", e);
    return 0;
}

static int refuse_private(const struct host_name *host, struct err *e)
{
    err_set(e, &ERR_FORBIDDEN, "%s is private, and no approval opens a private address",
            host->text);
    return err_remedy(e, "Ask the operator for a rule with `private: true`.");
}

static json_t *ports_of(const struct host_name *host, uint16_t port)
{
    const struct hosts one = hosts_one(host);
    AUTO_JSON json_t *rule = rule_for(&one, port);
    return json_incref(json_object_get(rule, "ports"));
}

static uint16_t port_at(const json_t *ports, size_t index)
{
    return (uint16_t)json_integer_value(json_array_get(ports, index));
}

json_t *asked_rule_terms(const json_t *revision, const struct host_name *host, uint16_t port,
                         struct err *e)
{
    AUTO_POLICY struct policy *policy = policy_load(revision, e);
    if (!policy)
        return NULL;
    AUTO_JSON json_t *ports = ports_of(host, port);
    AUTO_JSON json_t *secrets = json_array();
    for (size_t i = 0; i < json_array_size(ports); i++)
        add_secrets(policy, host, port_at(ports, i), secrets);
    return json_pack("{s:s,s:O,s:O*}", "host", host->text, "ports", ports, "secrets",
                     json_array_size(secrets) ? secrets : NULL);
}

int asked_check_rule(const json_t *revision, const struct host_name *host, uint16_t port,
                     const json_t *manifest, const json_t *networks, struct err *e)
{
    if (host_classify(host) != ADDRESS_PUBLIC)
        return refuse_private(host, e);
    AUTO_JSON json_t *allow = json_pack("[s]", host_format(host, port).text);
    AUTO_JSON json_t *widened =
        policy_widen(revision, &(struct policy_inputs){.manifest = manifest, .allow = allow}, e);
    for (size_t i = 0; widened && i < json_array_size(networks); i++)
        if (ceiling_apply_network(json_array_get(networks, i), widened, e) < 0)
            return -1;
    AUTO_POLICY struct policy *policy = widened ? policy_load(widened, e) : NULL;
    if (!policy)
        return -1;
    /* A plain rule beside a private one would open every method and path at that address. */
    const struct hosts one = hosts_one(host);
    AUTO_JSON json_t *ports = ports_of(host, port);
    for (size_t i = 0; i < json_array_size(ports); i++)
        if (grants_select(&policy->grants, &one, port_at(ports, i)).private)
            return refuse_private(host, e);
    return 0;
}
