#include "policy/loaded.h"

#include <string.h>

static bool same_destination(const struct route_grant *a, const struct route_grant *b)
{
    return a->kind == b->kind && a->port == b->port && address_equals(&a->address, &b->address) &&
           (a->kind != ROUTE_BOX || strcmp(a->box, b->box) == 0);
}

/* A rule may be replaced by another that allows as much. */
static bool rules_survive(const struct policy *before, const struct policy *after,
                          const struct host_name *host, uint16_t port)
{
    const struct hosts one = hosts_one(host);
    struct selection was = grants_select(&before->grants, &one, port);
    struct selection now = grants_select(&after->grants, &one, port);
    for (const struct grant *grant = NULL; (grant = selection_next(&was, grant));)
        if (!selection_covers(&now, grant))
            return false;
    return true;
}

static json_t *without_hosts(const struct policy *policy, const char *name)
{
    json_t *secret = json_copy(json_object_get(json_object_get(policy->revision, "secrets"), name));
    json_object_del(secret, "hosts");
    return secret;
}

static bool secrets_survive(const struct policy *before, const struct policy *after,
                            const struct host_name *host, uint16_t port)
{
    const struct secret_binding *was[POLICY_MAX_SECRETS], *now[POLICY_MAX_SECRETS];
    size_t was_count = policy_secrets(before, host, port, was);
    size_t now_count = policy_secrets(after, host, port, now);
    for (size_t i = 0; i < was_count; i++) {
        size_t j = 0;
        while (j < now_count && strcmp(was[i]->name, now[j]->name) != 0)
            j++;
        AUTO_JSON json_t *old = without_hosts(before, was[i]->name);
        AUTO_JSON json_t *current = without_hosts(after, was[i]->name);
        if (j == now_count || !json_equal(old, current))
            return false;
    }
    return true;
}

bool policy_breaks_connection(const struct policy *before, const struct policy *after,
                              const struct host_name *host, uint16_t port)
{
    struct route_grant was, now;
    struct denial denial;
    if (!policy_connect(before, host, port, &was, &denial) ||
        !policy_connect(after, host, port, &now, &denial))
        return true;
    if (was.kind == ROUTE_SERVICE)
        return false;
    return !same_destination(&was, &now) || (route_opens_tls(&now) && !route_opens_tls(&was)) ||
           (now.bounds_spending && !was.bounds_spending) ||
           !rules_survive(before, after, host, port) || !secrets_survive(before, after, host, port);
}
