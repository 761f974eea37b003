/* fork.h: new boxes from one that is alive, by way of a snapshot that has no name.
 *
 * No child counts as created until all are up, and then all do in one commit. So a failure, a crash
 * or a caller who gives up leaves none. */
#pragma once

#include "daemon/core/box.h"

enum { FORK_MAX_CHILDREN = 256 };

struct fork;

/* `key` may be NULL; with one that has been used, the fork is over at once with its children. */
struct fork *fork_begin(const struct caller *caller, struct box *parent, const json_t *body,
                        const json_t *manifest, const char *key, struct task *owner, struct err *e);
/* A step for the owner: 0 until it is woken; 1 with the API's Fork, for the caller to free; or -1
 * once nothing of any child is left. */
int fork_step(struct fork *fork, json_t **result, struct err *e);
/* Takes a struct fork, or NULL. Ends the children unless they are created. */
void fork_release(void *fork);

/* In fork_request.c: what all the children have in common. */
struct fork_plan {
    uint64_t count;
    const char *name; /* borrowed, or NULL */
    json_t *body;     /* for box_request_like() */
    json_t *policy;
    struct key *key;      /* that the children count towards, or NULL */
    struct grants grants; /* the parent's */
    bool files_only, cpus_required, memory_required;
    struct request_digest digest;
};

/* Reads the count and the digest alone. */
int fork_plan_glance(const struct box *parent, const json_t *body, struct fork_plan *out,
                     struct err *e);
/* Refuses all that would make a child wider than its parent, or than the ceiling. */
int fork_plan_read(const struct box *parent, const json_t *body, const json_t *manifest,
                   struct fork_plan *out, struct err *e);
struct box_request *fork_plan_request(const struct fork_plan *plan, const struct box *parent,
                                      size_t index, struct err *e);
void fork_plan_free(struct fork_plan *plan);
