/* upstream.h: how the caller reaches the world: its proxies, and the authorities that it trusts
 * beside the system's. The daemon keeps nothing of anyone's environment, so each request says. */
#pragma once

#include "cli/args.h"

/* Sets the request's `upstream`, if the environment, --ca or the request's mirrors give anything.
 */
int upstream_put(const struct args *args, json_t *request, struct err *e);
