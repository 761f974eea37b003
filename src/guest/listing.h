/* listing.h: what some trees hold at one moment. It follows no link and enters no mount below a
 * tree's root. Start one zeroed. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

struct listed {
    char *path;
    mode_t mode;
    uint64_t stamp; /* of all that a write would change in its status */
    /* File times move in ticks, so a second write within the same one leaves the stamp alone. */
    bool is_fresh;
    uint64_t content; /* for whoever needs more than the stamp, then */
};

struct listing {
    struct listed *items; /* sorted by path, once it is finished */
    size_t count, capacity;
    bool incomplete, is_full;
};

/* Adds a file, or a directory with all in it, up to `most` in the whole listing. A root that is
 * missing holds nothing. */
void listing_add(struct listing *l, struct slice root, size_t most);
void listing_finish(struct listing *l);
void listing_free(struct listing *l);
