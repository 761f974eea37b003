/* tier.h: the ways of isolating a box, and which of them can be had. */
#pragma once

#include "daemon/tier/backend.h"
#include "loop/loop.h"

enum { TIER_COUNT = 3 };

struct tier {
    const char *name;
    const struct backend *backend;
    enum walls walls;       /* that the launcher builds */
    bool keeps_processes;   /* in a snapshot, and so it can be paused to disk */
    int64_t start_patience; /* an input may have to be copied, or an image packed */
    /* The usage that only the sandbox can measure, with spaces between. */
    const char *told_usage;
    /* Adds to a box's `enforced`, from its KEEPER_READY. Returns a warning about a default limit
     * that has only a substitute, or NULL. */
    const char *(*describe)(struct slice ready, json_t *enforced);
    uint64_t least_memory; /* of this machine's, for a box that has only just started */
};

const struct tier *tier_find(const struct backend *backend, const char *name, struct err *e);
/* That of a box's settings or of a snapshot. */
const struct tier *tier_of(const json_t *record, struct err *e);
/* Whether this figure of a box's usage is the word of its sandbox. */
bool tier_is_told(const struct tier *tier, const char *figure);
/* Whether the files that one tier has snapshotted can start a box of the other. */
bool tiers_share_files(const struct tier *a, const struct tier *b);

/* In survey.c. */
struct finding {
    struct err obstacle; /* no kind if the tier can be had */
    struct err no_kvm;   /* with a kind if it can only be emulated */
    char version[128];
};

struct survey;

struct survey *survey_new(struct task *owner);
/* A step: asks once. NULL until it wakes the owner. All tiers must be of one backend. */
const struct finding *survey_tier(struct survey *survey, const struct tier *tier);
/* Takes a struct survey, or NULL. */
void survey_release(void *survey);
