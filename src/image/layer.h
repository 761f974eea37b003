/* layer.h: applying a hostile layer to a draft of a tree. The draft's files may be shared with
 * other trees, so one is only ever replaced, never changed. Nothing outside the draft is touched.
 */
#pragma once

#include "image/members.h"
#include "image/store.h"

#define LAYER_WHITEOUT ".wh."
#define LAYER_OPAQUE ".wh..wh..opq"
/* An attribute of a whiteout in an image on `host`: it deletes only what earlier layers made. An
 * overlay would list a needless whiteout as a file that cannot be opened. */
#define LAYER_NOT_ON_HOST "user.hutch.not-on-host"

enum { LAYER_MAX_ENTRIES = 4 * 1000 * 1000 }; /* for all the layers of an image */

struct layer_target {
    const struct store *store;
    int top_fd;
    bool on_host; /* what is deleted leaves a whiteout */
    /* What the image may still use. */
    uint64_t entries, bytes;
};

/* After a failure the draft is good for nothing. */
int layer_apply(struct layer_target *target, struct members *members, struct err *e);
