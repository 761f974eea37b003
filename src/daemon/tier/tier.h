/* tier.h: the ways of isolating a box, and which of them this host can run. */
#pragma once

#include "loop/loop.h"
#include "wire/launcher.h"
#include "json/json.h"

enum { TIER_COUNT = 3 };

struct tier {
    const char *name;
    enum walls walls;
    bool keeps_processes;   /* in a snapshot, and so it can be paused to disk */
    int64_t start_patience; /* an input may have to be copied, or an image packed */
    /* The usage that only the sandbox can measure, with spaces between. */
    const char *told_usage;
    /* Adds to a box's `enforced`, from its KEEPER_READY. Returns a warning about a default limit
     * that has only a substitute, or NULL. */
    const char *(*describe)(struct slice ready, json_t *enforced);
};

/* Weakest first. */
extern const struct tier TIERS[TIER_COUNT];

const struct tier *tier_find(const char *name, struct err *e);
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
/* A step: asks the launcher, once. NULL until it wakes the owner. */
const struct finding *survey_tier(struct survey *survey, const struct tier *tier);
/* Takes a struct survey, or NULL. */
void survey_release(void *survey);
