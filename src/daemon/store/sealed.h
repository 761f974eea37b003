/* sealed.h: named ciphertexts. The store never sees what is in them. Writes are as in store.h. */
#pragma once

#include "json/json.h"

/* What is replaced or deleted is soon gone from the database's files as well. */
void sealed_put(const char *name, struct slice bytes);
/* Returns whether it was there. */
bool sealed_delete(const char *name);
/* Finishes that work for a daemon that died first. */
void sealed_recover(void);

bool sealed_get(const char *name, struct buf *bytes);
/* Some name, for the caller to free, or NULL if nothing is sealed. */
char *sealed_any_name(void);
/* [{name, created_at, updated_at}]: the first `limit` names that have this prefix and, without it,
 * sort after `after`. */
json_t *sealed_list(const char *prefix, const char *after, size_t limit);
