/* caller.h: who asks, and what they can see. The owner sees everything. Whoever has a key sees only
 * what belongs to its principal, and cannot tell the rest from what does not exist. */
#pragma once

#include "daemon/core/access/keys.h"

struct box;

struct caller {
    const char *principal;
    struct key *key; /* NULL for the owner, and for a box */
};

/* The owner's principal. Set it before anything else here is called. */
extern const char *owner_principal;

/* The only principal whose boxes and events it sees, or NULL for all. */
const char *caller_scope(const struct caller *caller);
bool caller_sees_box(const struct caller *caller, const struct box *box);
/* Each principal has names of its own, so nobody's box can pass for another's. */
struct box *caller_find_box(const struct caller *caller, const char *id_or_name, struct err *e);

/* Another principal's snapshots are named PRINCIPAL~NAME, and so hide no image and no name of the
 * owner's. This puts a draft among the caller's. */
json_t *caller_draft_snapshot(const struct caller *caller, const char *name, struct err *e);
bool caller_sees_snapshot(const struct caller *caller, const json_t *snapshot);
json_t *caller_find_snapshot(const struct caller *caller, const char *name_or_id, struct err *e);

bool caller_sees_image(const struct caller *caller, const json_t *image);
/* What a box of the caller's is to have as its `image`, if it asks for this one. */
json_t *caller_resolve_image(const struct caller *caller, const json_t *manifest, const char *name,
                             struct err *e);
