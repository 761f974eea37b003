#include "policy/loaded.h"

#include "base/mem.h"
#include "policy/path.h"
#include "wire/door.h"
#include "json/list.h"

#include <stdio.h>
#include <string.h>

enum { SERVICE_PORT = 80 };

static bool deny(struct denial *denial, enum denial_reason reason, const struct host_name *host,
                 uint16_t port, const char *rule, const char *detail)
{
    *denial = (struct denial){.reason = reason, .host = *host, .port = port};
    snprintf(denial->rule, sizeof denial->rule, "%s", rule ? rule : "");
    snprintf(denial->detail, sizeof denial->detail, "%s", detail);
    return false;
}

static bool is_service(const struct host_name *host)
{
    return strcmp(host->text, DOOR_SERVICE_HOST) == 0;
}

static bool is_open(const struct selection *s)
{
    return s->narrowest && (s->private || !hosts_are_private(s->hosts));
}

/* Why a host is not open on a port, or with port 0 on any. */
static bool explain(const struct policy *policy, const struct host_name *host, uint16_t port,
                    struct denial *denial)
{
    const struct hosts one = hosts_one(host);
    const struct grant *closest = NULL, *on_port = NULL;
    if (host_classify(host) == ADDRESS_FORBIDDEN)
        return deny(denial, DENIAL_FORBIDDEN, host, port, NULL, "");
    for (size_t i = 0; i < policy->grants.count; i++) {
        const struct grant *grant = &policy->grants.items[i];
        if (!hosts_contain(&grant->hosts, &one))
            continue;
        bool same_port = !port || grant->port == port;
        if (grant->standing == GRANT_ASK && same_port)
            return deny(denial, DENIAL_APPROVAL, host, port, grant->text, "");
        if (grant->standing != GRANT_ASK && (!closest || grant->rank > closest->rank))
            closest = grant;
        on_port = same_port ? grant : on_port;
    }
    if (on_port)
        return deny(denial, DENIAL_PRIVATE, host, port, on_port->text, "");
    if (closest && (closest->private || !hosts_are_private(&one)))
        return deny(denial, DENIAL_PORT, host, port, closest->text, "");
    return deny(denial, DENIAL_NO_RULE, host, port, NULL, "");
}

static bool has_port(const uint16_t *ports, size_t count, uint16_t port)
{
    for (size_t i = 0; i < count; i++)
        if (ports[i] == port)
            return true;
    return false;
}

size_t policy_lookup(const struct policy *policy, const struct host_name *host,
                     uint16_t ports[POLICY_MAX_PORTS], struct denial *denial)
{
    const struct hosts one = hosts_one(host);
    size_t count = 0;
    if (is_service(host)) {
        ports[0] = SERVICE_PORT;
        return 1;
    }
    bool forbidden = host_classify(host) == ADDRESS_FORBIDDEN;
    for (size_t i = 0; !forbidden && i < policy->grants.count && count < POLICY_MAX_PORTS; i++) {
        const struct grant *grant = &policy->grants.items[i];
        if (!hosts_contain(&grant->hosts, &one) || has_port(ports, count, grant->port))
            continue;
        struct selection s = grants_select(&policy->grants, &one, grant->port);
        if (is_open(&s))
            ports[count++] = grant->port;
    }
    if (count == 0)
        explain(policy, host, 0, denial);
    return count;
}

static void choose_destination(const struct selection *s, const struct host_name *host,
                               struct route_grant *route)
{
    if (s->pinned) {
        const struct pin *pin = &s->pinned->pin;
        route->kind = pin->box[0] ? ROUTE_BOX : ROUTE_ADDRESS;
        route->box = pin->box[0] ? pin->box : NULL;
        route->address = pin->address;
        route->port = pin->port;
    } else if (host->address.family != ADDRESS_NONE) {
        route->kind = ROUTE_ADDRESS;
        route->address = host->address;
    } else if (host_classify(host) == ADDRESS_LOOPBACK) {
        route->kind = ROUTE_ADDRESS;
        route->address = (struct address){ADDRESS_V4, {127, 0, 0, 1}};
    }
}

bool policy_connect(const struct policy *policy, const struct host_name *host, uint16_t port,
                    struct route_grant *out, struct denial *denial)
{
    if (is_service(host) && port != SERVICE_PORT)
        return deny(denial, DENIAL_PORT, host, port, NULL, "use http://" DOOR_SERVICE_HOST "/");
    if (is_service(host)) {
        *out = (struct route_grant){.rule = DOOR_SERVICE_HOST, .kind = ROUTE_SERVICE, .port = port};
        return true;
    }
    const struct hosts one = hosts_one(host);
    struct selection s = grants_select(&policy->grants, &one, port);
    if (!is_open(&s) || host_classify(host) == ADDRESS_FORBIDDEN)
        return explain(policy, host, port, denial);
    const struct secret_binding *secrets[POLICY_MAX_SECRETS];
    struct route_grant route = {
        .rule = s.narrowest->text,
        .port = port,
        .pinned = s.pinned,
        .private = s.private,
        .restricts_requests = s.restricts_requests,
        .has_secret = policy_secrets(policy, host, port, secrets) > 0,
        .wants_identity = s.identity,
    };
    route.tariff = prices_of_host(policy->revision, host, port);
    route.bounds_spending = policy->caps_dollars && route.tariff.kind != TARIFF_NONE;
    route.restricts_requests |= route.bounds_spending;
    choose_destination(&s, host, &route);
    if (!policy_gather_caps(policy, &one, port, &route))
        return deny(denial, DENIAL_CAP, host, port, route.rule, "too many caps apply here");
    *out = route;
    return true;
}

bool policy_vet(const struct route_grant *route, const struct host_name *host, uint16_t port,
                const struct address *address, struct address_facts facts, struct denial *denial)
{
    enum address_kind kind = address_classify(address);
    if (kind == ADDRESS_FORBIDDEN)
        return deny(denial, DENIAL_FORBIDDEN, host, port, route->rule,
                    "the name leads to cloud metadata, or to no one machine");
    if (facts.is_own_listener)
        return deny(denial, DENIAL_FORBIDDEN, host, port, route->rule,
                    "hutch itself listens there");
    if (route->kind != ROUTE_RESOLVE && !address_equals(address, &route->address))
        return deny(denial, DENIAL_FORBIDDEN, host, port, route->rule, "the rule leads elsewhere");
    if ((kind != ADDRESS_PUBLIC || facts.is_this_machine) && !route->private)
        return deny(denial, DENIAL_PRIVATE, host, port, route->rule,
                    facts.is_this_machine ? "it is an address of the machine that runs hutch" : "");
    return true;
}

static bool has_method(const json_t *rule, struct slice method)
{
    const json_t *methods = json_object_get(rule, "methods");
    for (size_t i = 0; i < json_array_size(methods); i++)
        if (slice_equals(method, list_text(methods, i)))
            return true;
    return !methods;
}

/* Sets *doubt if the answer is no because the path has more than one reading. */
static bool allows_request(const json_t *rule, struct slice method, struct slice target,
                           const char **doubt)
{
    const json_t *paths = json_object_get(rule, "paths");
    if (!has_method(rule, method))
        return false;
    if (!paths || list_has_text(paths, "/**"))
        return true;
    AUTO_BUF struct buf path = {.max = PATH_MAX_BYTES};
    const char *problem = path_normalise(target, json_object_get(rule, "for_mirror"), &path);
    *doubt = problem ? problem : *doubt;
    for (size_t i = 0; !problem && i < json_array_size(paths); i++)
        if (path_matches(list_text(paths, i), buf_slice(&path)))
            return true;
    return false;
}

static void copy_cut(char *out, size_t size, struct slice text)
{
    snprintf(out, size, "%.*s", (int)min_u64(text.len, size), text.len ? (char *)text.ptr : "");
}

const char *policy_request(const struct policy *policy, const struct host_name *host, uint16_t port,
                           struct slice method, struct slice target, struct denial *denial)
{
    const struct hosts one = hosts_one(host);
    struct selection s = grants_select(&policy->grants, &one, port);
    struct route_grant route = {0};
    if (is_service(host) || !is_open(&s) || host_classify(host) == ADDRESS_FORBIDDEN) {
        if (policy_connect(policy, host, port, &route, denial))
            return route.rule;
    } else {
        const struct grant *allowing = NULL;
        const char *doubt = NULL;
        for (const struct grant *grant = NULL; (grant = selection_next(&s, grant));)
            if ((!allowing || grant->rank > allowing->rank) &&
                allows_request(grant->rule, method, target, &doubt))
                allowing = grant;
        if (allowing)
            return allowing->text;
        deny(denial, doubt ? DENIAL_AMBIGUOUS : DENIAL_REQUEST, host, port, s.narrowest->text,
             doubt ? doubt : "");
    }
    struct slice path;
    slice_split(&target, '?', &path);
    copy_cut(denial->method, sizeof denial->method, method);
    copy_cut(denial->path, sizeof denial->path, path);
    return NULL;
}

size_t policy_secrets(const struct policy *policy, const struct host_name *host, uint16_t port,
                      const struct secret_binding *out[POLICY_MAX_SECRETS])
{
    const struct hosts one = hosts_one(host);
    size_t count = 0;
    for (size_t i = 0; !is_service(host) && i < policy->bound_count; i++) {
        const struct bound_place *place = &policy->bound[i];
        if (place->port == port && hosts_contain(&place->hosts, &one) &&
            (count == 0 || out[count - 1] != place->binding))
            out[count++] = place->binding;
    }
    return count;
}

bool policy_secret_applies(const struct secret_binding *secret, struct slice method,
                           struct slice target)
{
    const char *doubt = NULL;
    return !secret->mirror || allows_request(secret->mirror, method, target, &doubt);
}

static bool is_forward(const struct grants *set, const struct grant *grant)
{
    if (grant->hosts.kind != HOSTS_ONE || host_classify(&grant->hosts.name) != ADDRESS_LOOPBACK)
        return false;
    /* Of several rules for one place, one stands for all. */
    return grants_select(set, &grant->hosts, grant->port).narrowest == grant;
}

bool policy_forward(const struct policy *policy, size_t n, struct host_name *host, uint16_t *port)
{
    for (size_t i = 0; i < policy->grants.count; i++) {
        const struct grant *grant = &policy->grants.items[i];
        if (is_forward(&policy->grants, grant) && n-- == 0) {
            *host = grant->hosts.name;
            *port = grant->port;
            return true;
        }
    }
    return false;
}
