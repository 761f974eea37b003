/* key_grants.h: the grants of a box that a key asks for. They are those of the key's profile and
 * those that its maker gave it, or fewer. Its holder may add secrets of their own, and nothing
 * else. `out` is as in door/grants.h. */
#pragma once

#include "daemon/core/access/caller.h"
#include "daemon/core/door/grants.h"

/* Fails unless a key with this record and these grants could have a box of each of its profiles. */
int key_grants_try(const json_t *record, const json_t *grants, const json_t *manifest,
                   struct err *e);
int key_grants_create(const struct caller *caller, const json_t *request, const json_t *manifest,
                      struct grants *out, struct err *e);
/* Whether its first profile, or a ceiling, names an image. */
bool key_grants_name_image(const struct key *key, const json_t *manifest);
/* Adds to `now`; or, if the request says `replace`, starts again from the box's profile. */
int key_grants_widen(const struct key *key, const struct grants *now, const json_t *request,
                     const json_t *manifest, struct grants *out, struct err *e);
