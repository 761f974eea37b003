/* layer.h: a box's one writable, size-limited directory, on the best storage that this host has. */
#pragma once

#include "launcher/host.h"

struct launch;

struct layer {
    enum storage_kind kind;
    /* For root, a detached mount. Rootless, the directory, or -1 for one in memory: a user can
     * mount only from inside the box's namespaces. */
    int fd;
};

/* Makes launch->layer or, to revive a box, finds it. If its files are stored under one range of
 * host ids, sets launch->first_id to that. */
int layer_open(struct launch *launch, struct err *e);
/* Gives root's layer to the box's ids: by a mapping where it can, so that a copy suits any box. */
int layer_give_to_box(const struct launch *launch, struct err *e);
/* In the box's namespaces: a detached mount of the layer, for the caller to close. */
int layer_mount(const struct launch *launch, struct err *e);
