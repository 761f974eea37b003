/* servers.h: what a new box's request needs from the caller for its tool servers. */
#pragma once

#include "cli/grants.h"
#include "cli/local_policy.h"

/* Sets the request's `servers` from a file in the usual mcpServers form. */
int servers_read_config(const char *path, json_t *request, struct err *e);
/* Sets its `server_secrets`, for the servers of p's revision. */
int servers_supply(const struct local_policy *p, const struct grants *grants, json_t *request,
                   struct err *e);
