/* vault.h: JSON objects that are kept encrypted, each under a name.
 *
 * AES-256-GCM, with the name as associated data so that no entry can pass for another. The key is
 * a file beside the database, made on first need: this protects a copy of the database, not one of
 * the whole directory. While anything is sealed, a key that is missing or wrong is ERR_VAULT, and
 * is never replaced. Writes are gathered, as in store.h. */
#pragma once

#include "json/json.h"

void vault_start(void);
int vault_put(const char *name, const json_t *value, struct err *e);
/* *out is the caller's, and NULL if there is no such entry. */
int vault_get(const char *name, json_t **out, struct err *e);
/* Needs no key. Returns whether it was there. */
bool vault_delete(const char *name);

/* As furnish/authority.h describes it: made once, and the same ever after. The vault keeps it. */
const json_t *vault_authority(struct err *e);
