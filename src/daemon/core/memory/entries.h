/* entries.h: memories and their scopes, for the tools and the API alike.
 *
 * ENTRY is {id, text, scope, provenance, created_at, expires_at}. Its scope is {kind, principal,
 * on_behalf_of, workflow, project, session, risk}, with null for what its kind leaves out, and a
 * box sees only entries whose scope equals its own. Its provenance is {principal,
 * on_behalf_of, key, box, session, workflow, untrusted, sources}. */
#pragma once

#include "daemon/store/memory.h"

struct box;

enum {
    MEMORY_MAX_TEXT = 8192,
    MEMORY_MAX_IN_A_SCOPE = 1000,
    MEMORY_MAX_FOR_A_PRINCIPAL = 50000,
    MEMORY_MAX_QUERY = 1024,
    MEMORY_MAX_WORDS = 32,
};

/* Who writes or reads, and where. All but the first two may be NULL. */
struct memory_place {
    const char *kind, *principal, *on_behalf_of, *workflow, *project, *session, *risk;
};

json_t *memory_scope_of(const struct memory_place *place);
/* Stores and commits an ENTRY. `provenance` needs only its `sources` to say whether it is
 * untrusted. `box` is the writer, or NULL. */
json_t *memory_add(const char *text, json_t *scope, json_t *provenance, int64_t ttl,
                   const struct box *box, struct err *e);
/* The ENTRY with this id, if it is in that scope and of that principal; either may be NULL. */
json_t *memory_find(const char *id, const json_t *scope, const char *principal, struct err *e);
/* An array of ENTRY. Without a query, it is the newest. */
json_t *memory_select(const struct memory_filter *filter, const char *query, int64_t offset,
                      int64_t limit, struct err *e);
/* `by` is a principal, and `box` the one that asks, or NULL. */
int memory_remove(const json_t *entry, const char *by, const struct box *box, struct err *e);
/* The API's Memory. */
json_t *memory_describe(const json_t *entry);
