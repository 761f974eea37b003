/* backend.h: the places where boxes run. The manifest chooses one for new boxes; a box, its forks
 * and its snapshots stay with the one that they began on. Any manifest may be NULL. */
#pragma once

#include "wire/launcher.h"
#include "json/json.h"

struct tier;

struct backend {
    const char *name;
    const char *where;        /* as in "a box on ..." */
    const struct tier *tiers; /* TIER_COUNT of them, weakest first */
    /* No keeper of its boxes is on this machine. One may live on while it cannot be reached, and
     * its files go with its processes. */
    bool is_distant;
    /* Only a few directories can be written: the home, /workspace, /in, /out and /tmp. */
    bool has_fixed_root;
    int longest_life_days; /* or 0 */
    /* Sends an operation of launcher.h on a box or a snapshot, and returns our end of its link. */
    int (*ask)(enum launcher_op op, struct slice fields, struct err *e);

    /* The rest are NULL for this machine. */
    /* Refuses, by name, what its boxes cannot have. */
    int (*check)(const struct launch_spec *spec, struct err *e);
    /* Appends what a START or a PROBE needs beside the spec. Without an image, the usual one. */
    int (*complete)(const struct tier *tier, const json_t *image,
                    const struct launch_limits *limits, struct buf *fields, struct err *e);
    /* For one that has only the tiers that the manifest names. */
    int (*check_tier)(const json_t *manifest, const struct tier *tier, struct err *e);
    /* For one that fetches images itself, and has no use for the store: what stands in for the
     * IMAGE of that name, or for the usual one. It is {id, is_reference}, and gains a `config` when
     * a box has started. A stranger may name only what the manifest offers. */
    json_t *(*find_image)(const json_t *manifest, const char *name, bool for_stranger,
                          struct err *e);
    /* Why none of its boxes can be reached, or NULL if that is not known to be so. */
    const struct err *(*trouble)(void);
};

extern const struct backend BACKEND_LOCAL, BACKEND_KUBERNETES;

const struct backend *backend_chosen(const json_t *manifest);
/* That of a box's settings or of a snapshot. NULL if a later hutch wrote them. */
const struct backend *backend_of(const json_t *record);
/* Says in such a record which it is. */
void backend_note(const struct backend *backend, json_t *record);
int backend_check_ttl(const struct backend *backend, int64_t ttl, struct err *e);
/* The tier of a box that asks for none. */
const struct tier *backend_usual_tier(const struct backend *backend, const json_t *manifest);

/* With each reading of the manifest; `failure` is NULL unless it could not be read. */
void backends_heed(const json_t *manifest, const struct err *failure);
/* Whether the loop was stopped because living boxes can only be reached by adopting them anew. */
bool backends_need_new_daemon(void);
