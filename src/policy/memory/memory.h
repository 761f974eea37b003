/* memory.h: the policy key `memory`. A revision that grants any has {scope, ttl?, longest_ttl?}, in
 * seconds: what the profile asked for, and what the ceilings allow. */
#pragma once

#include "json/json.h"

/* Narrowest first, and ended by NULL. */
extern const char *const MEMORY_SCOPES[];
enum { MEMORY_NONE, MEMORY_SESSION, MEMORY_WORKFLOW, MEMORY_PROJECT, MEMORY_PRINCIPAL };

/* In milliseconds, for a revision's `memory`. */
int64_t memory_longest_ttl(const json_t *rules);
/* Holds one entry that is written without a box to the ceilings, of which a NULL manifest has none.
 * *ttl is in milliseconds; 0 becomes the default. */
int memory_settle_ttl(const json_t *manifest, const char *principal, const char *scope,
                      int64_t *ttl, struct err *e);
