/* behalf.h: a box that acts for another principal has only the rights that both have. The revision
 * keeps that one's name in `on_behalf_of`, so forks and later grants are held to it too. */
#pragma once

#include "policy/compile.h"

/* Reads the request's `on_behalf_of`, and holds the box's settings to that principal's. */
int behalf_compile(const struct policy_inputs *inputs, json_t *revision, struct err *e);
/* Drops the grants that it lacks; one that was asked for by name is refused instead. */
int behalf_bound(const json_t *manifest, json_t *revision, struct err *e);
