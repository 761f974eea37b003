#include "cli/explanation.h"

#include "cli/fields.h"
#include "wire/endpoint.h"

#include <ifaddrs.h>
#include <netinet/in.h>

enum { USUAL_PORT = 443 };

static struct address_facts facts_about(const struct address *address)
{
    struct address_facts facts = {0};
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        struct address own = endpoint_ip(each->ifa_addr);
        facts.is_this_machine = facts.is_this_machine || address_equals(&own, address);
    }
    freeifaddrs(interfaces);
    return facts;
}

static json_t *destination(const struct route_grant *route)
{
    bool is_v6 = route->address.family == ADDRESS_V6;
    switch (route->kind) {
    case ROUTE_ADDRESS:
        return json_sprintf("%s%s%s:%u", is_v6 ? "[" : "", address_format(&route->address).text,
                            is_v6 ? "]" : "", route->port);
    case ROUTE_BOX:
        return json_sprintf("box:%s:%u", route->box, route->port);
    case ROUTE_SERVICE:
        return json_string("hutch");
    case ROUTE_RESOLVE:
        break;
    }
    return json_string(route->private ? "any address" : "a public address");
}

static json_t *secrets_towards(const struct policy *policy, const struct question *question,
                               uint16_t port)
{
    static const char *const positions[] = {
        [SECRET_SWAPPED] = "placeholder", [SECRET_HEADER] = "header",     [SECRET_BASIC] = "basic",
        [SECRET_QUERY] = "query",         [SECRET_POSTGRES] = "postgres",
    };
    const struct secret_binding *bindings[POLICY_MAX_SECRETS];
    size_t count = policy_secrets(policy, &question->host, port, bindings);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        if (!question->method || policy_secret_applies(bindings[i], slice_str(question->method),
                                                       slice_str(question->path)))
            json_array_append_new(list, json_pack("{s:s,s:s,s:s?}", "name", bindings[i]->name, "as",
                                                  positions[bindings[i]->position], "key",
                                                  bindings[i]->key));
    return list;
}

static json_t *bytes_or_null(uint64_t bytes)
{
    return bytes == UINT64_MAX ? json_null() : json_integer((json_int_t)bytes);
}

static json_t *caps_of(const struct route_grant *route)
{
    json_t *list = json_array();
    for (size_t i = 0; i < route->cap_count; i++)
        json_array_append_new(list,
                              json_pack("{s:s,s:o,s:o}", "key", route->caps[i].key, "max_upload",
                                        bytes_or_null(route->caps[i].upload), "max_download",
                                        bytes_or_null(route->caps[i].download)));
    return list;
}

static void put_rule(json_t *answer, const json_t *revision, const char *rule)
{
    const json_t *rules = json_object_get(revision, "rules");
    size_t i = 0;
    while (rule && i < json_array_size(rules) && !field_is(json_array_get(rules, i), "rule", rule))
        i++;
    json_t *origin = rule ? json_object_get(json_array_get(rules, i), "origin") : NULL;
    json_object_update_new(answer, json_pack("{s:s?,s:O?}", "rule", rule, "origin", origin));
}

static uint16_t choose_port(const struct policy *policy, const struct question *question,
                            json_t *answer, struct denial *denial)
{
    uint16_t ports[POLICY_MAX_PORTS], port = 0;
    size_t count = policy_lookup(policy, &question->host, ports, denial);
    json_t *granted = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(granted, json_integer(ports[i]));
        port = i == 0 || ports[i] == USUAL_PORT ? ports[i] : port;
    }
    port = question->port ? question->port : port;
    json_object_set_new(answer, "port", port ? json_integer(port) : json_null());
    json_object_set_new(answer, "ports", granted);
    return port;
}

/* `rule` is left alone unless it is allowed. */
static bool decide(const struct policy *policy, const struct question *question, json_t *answer,
                   const char **rule, struct denial *denial)
{
    const struct host_name *host = &question->host;
    uint16_t port = choose_port(policy, question, answer, denial);
    struct route_grant route;
    if (!port || !policy_connect(policy, host, port, &route, denial))
        return false;
    json_object_update_new(
        answer, json_pack("{s:o,s:s,s:b,s:b,s:o,s:o}", "to", destination(&route), "tls",
                          route_opens_tls(&route) ? "opened" : "untouched", "restricts_requests",
                          route.restricts_requests, "identity", route.wants_identity, "secrets",
                          secrets_towards(policy, question, port), "caps", caps_of(&route)));
    const struct address *dialled =
        route.kind == ROUTE_ADDRESS ? &route.address : &question->address;
    if ((route.kind == ROUTE_ADDRESS || route.kind == ROUTE_RESOLVE) &&
        dialled->family != ADDRESS_NONE &&
        !policy_vet(&route, host, port, dialled, facts_about(dialled), denial))
        return false;
    *rule = question->method ? policy_request(policy, host, port, slice_str(question->method),
                                              slice_str(question->path), denial)
                             : route.rule;
    return *rule != NULL;
}

json_t *explanation_make(const json_t *revision, const struct question *question, struct err *e)
{
    struct policy *policy = policy_load(revision, e);
    if (!policy)
        return NULL;
    json_t *answer = json_pack("{s:b,s:s}", "allowed", false, "host", question->host.text);
    struct denial denial = {0};
    const char *rule = NULL;
    bool allowed = decide(policy, question, answer, &rule, &denial);
    json_object_set_new(answer, "allowed", json_boolean(allowed));
    put_rule(answer, revision, allowed ? rule : *denial.rule ? denial.rule : NULL);
    json_object_set_new(answer, "denial", allowed ? json_null() : denial_describe(&denial));
    policy_free(policy);
    return answer;
}
