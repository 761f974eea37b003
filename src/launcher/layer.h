/* layer.h: a box's one writable, size-limited directory, on the best storage that this host has.
 * These are the steps of a start, in their order; all but layer_mount() are the keeper's. */
#pragma once

#include "launcher/source.h"

struct launch;

struct layer {
    enum storage_kind kind;
    bool has_content;     /* it comes from a snapshot, or from an earlier run of the box */
    struct source source; /* the snapshot, until it has been copied */
    /* For root, a detached mount. Rootless, the directory; or, until the box is up, -1 for one in
     * memory: a user can mount only from inside the box's namespaces. */
    int fd;
    int handover[2];     /* on which that mount comes back */
    uint64_t true_quota; /* in the pool, while a full box has more so that it can start */
    bool can_go_back;    /* during a rollback, while the box's own files are the draft */
    int lock_fd;         /* on its record until then, so that no other start touches that draft */
};

/* What the layer of a box with this disk may take. */
uint64_t layer_limit(enum walls walls, uint64_t disk);
/* Chooses or finds the kind of storage, and drafts the copy of `source` if that is open. It changes
 * nothing that a running box uses. */
int layer_prepare(struct launch *launch, struct err *e);
/* Makes launch->layer or, for a box that has run before, finds it. If its files are stored under
 * one range of host ids, sets launch->first_id to that. */
int layer_open(struct launch *launch, struct err *e);
/* Root's mount of the layer serves one jail. This replaces it, for the next. */
int layer_reopen(struct launch *launch, struct err *e);
/* Gives root's layer to the box's ids: by a mapping where it can, so that a copy suits any box. */
int layer_give_to_box(struct launch *launch, struct err *e);
/* In the box's namespaces: a detached mount of the layer, for the caller to close. */
int layer_mount(const struct launch *launch, struct err *e);
/* Once the box is up. */
int layer_settle(struct launch *launch, struct err *e);
/* Instead, after a failure at any step: gives the box back the files and the quota that it had. */
void layer_abandon(struct launch *launch);
