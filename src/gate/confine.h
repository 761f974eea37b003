/* confine.h: leaves the gate its descriptors, the network and a few files to read. It reads hostile
 * bytes, so it must be of no use to whoever takes it over. */
#pragma once

#include "base/err.h"

#include <sys/types.h>

/* Becomes that user, for good. `trust_paths` ends with NULL. Returns what confines it, as `ready`
 * in wire/gate.h says it, or NULL: then the process must end. */
const char *confine(uid_t id, const char *const *trust_paths, struct err *e);

/* Its parts. */

/* Hides every file but those beneath `paths`, which end with NULL, and need not exist. The first
 * needs no_new_privs; the second needs root, or else a user namespace. */
int confine_with_landlock(const char *const *paths, struct err *e);
int confine_with_mounts(const char *const *paths, struct err *e);
int confine_system_calls(struct err *e);
