/* asked.h: what an approval of a host gives. It lifts the `ask` and no more: rules that lie beneath
 * apply with their methods, paths and pins, and without any the host is reached at a public
 * address. */
#pragma once

#include "policy/decide.h"

/* As in decide.h, for a connection that is approved, or would be. */
size_t asked_lookup(const struct policy *policy, const struct host_name *host,
                    uint16_t ports[POLICY_MAX_PORTS], struct denial *denial);
bool asked_connect(const struct policy *policy, const struct host_name *host, uint16_t port,
                   struct route_grant *out, struct denial *denial);
const char *asked_request(const struct policy *policy, const struct host_name *host, uint16_t port,
                          struct slice method, struct slice target, struct denial *denial);
bool asked_breaks_connection(const struct policy *before, const struct policy *after,
                             const struct host_name *host, uint16_t port);

/* What the approver is shown: {host, port, rules?, secrets?}, with the rules that would apply and
 * the names of the secrets that could be sent. NULL if no approval could open it. */
json_t *asked_terms(const struct policy *policy, const struct host_name *host, uint16_t port);
/* Fails if such a connection would pass this ceiling's `network`, which may be NULL. */
int asked_check_ceiling(const struct policy *policy, const struct host_name *host, uint16_t port,
                        const json_t *network, struct err *e);

/* The same two for a box that asks to have a host as a rule; port 0 is the usual two. The terms are
 * {host, ports, secrets?}. The check fails if the rule would pass the manifest's ceiling or one of
 * `networks`, or open a private address. */
json_t *asked_rule_terms(const json_t *revision, const struct host_name *host, uint16_t port,
                         struct err *e);
int asked_check_rule(const json_t *revision, const struct host_name *host, uint16_t port,
                     const json_t *manifest, const json_t *networks, struct err *e);
