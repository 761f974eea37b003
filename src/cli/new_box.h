/* new_box.h: making a box from the box options. */
#pragma once

#include "cli/args.h"
#include "cli/conn.h"
#include "cli/grants.h"
#include "cli/local_policy.h"
#include "cli/minters.h"
#include "cli/project/project.h"

/* The default of a box that is meant to end with its command or its client. */
enum { NEW_BOX_ATTENDED_TTL_SECONDS = 24 * 60 * 60 };

/* Start one zeroed. */
struct new_box {
    const struct args *args;
    json_t *request; /* a BoxRequest, which the caller may add to */
    struct grants grants;
    struct local_policy policy;
    struct minters minters;
    struct project project;
    char *out_path;      /* NULL without --out */
    bool uploads_inputs; /* since they cannot be mounted */
    bool quiet;          /* about warnings */
    /* May be set beforehand. It is called once the options and the policy's files have been read,
     * and may add to the request, the grants and the policy's `allow` and `secrets`. */
    int (*amend)(struct new_box *plan, void *context, struct err *e);
    void *context;
    bool memory_may_give_way; /* to the default, on a host that cannot enforce it */
};

#define AUTO_NEW_BOX __attribute__((cleanup(new_box_free)))

/* Only what was given: a limit that is sent must be enforced, whereas a default may give way. */
json_t *new_box_limits(const struct args *args);
json_t *new_box_labels(const struct args *args);

/* Checks all that can be checked here. It makes no box and starts no daemon. */
int new_box_prepare(const struct args *args, struct new_box *out, struct err *e);
/* Returns the box, having printed its warnings. An ephemeral one is tied to conn. */
json_t *new_box_create(struct conn *conn, struct new_box *plan, struct err *e);
/* For a box that outlives us: creates it, remembers its --out and prints its id or its JSON. */
int new_box_create_detached(struct conn *conn, struct new_box *plan, bool json, struct err *e);
void new_box_free(struct new_box *plan);
