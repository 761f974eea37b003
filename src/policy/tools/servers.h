/* servers.h: a policy's MCP servers, each with a revision of its own for the box that it gets.
 *
 * A revision's `servers` is {NAME: {url | command, timeout_ms, policy, env?, headers?, mirrors?}}.
 * Those that came with the request have no `env` or `headers` there, since these may be secret. */
#pragma once

#include "policy/compile.h"
#include "wire/host.h"

struct server_url {
    bool secure;
    struct host_name host;
    uint16_t port;
    const char *target; /* borrowed */
};

int server_url_parse(const char *text, struct server_url *out, struct err *e);

/* The request's `servers`, or NULL. */
const json_t *servers_of_request(const struct policy_inputs *inputs);
/* A new array with the network rules of all servers, as they were written. */
json_t *servers_list_rules(const struct policy_inputs *inputs, const json_t *profile);
/* Adds `servers`, and takes their secrets out of the revision's own. */
int servers_compile(const struct policy_inputs *inputs, const json_t *profile, json_t *revision,
                    struct err *e);
/* Drops, or else refuses, those that a ceiling's `servers` does not list as they are. */
int servers_bound(const json_t *listed, bool drops, json_t *revision, struct err *e);
/* Refuses keys that would seem to bound a server and do not. */
int servers_check_ceiling(const json_t *ceiling, struct err *e);
