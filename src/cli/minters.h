/* minters.h: host commands that make secrets. The API takes no command: we describe each to the
 * launcher, which gives us a handle to cite. They run again while the box does, so nothing that the
 * box can write may have a say in what runs. */
#pragma once

#include "cli/grants.h"
#include "cli/local_policy.h"

/* Start one zeroed. */
struct minters {
    size_t count;
    struct minter {
        const char *secret; /* borrows from the revision */
        struct buf description;
        int link_fd; /* the handle lasts while it is open, or once a box has cited it */
    } items[POLICY_MAX_SECRETS];
};

/* Finds the programs of a secret's `from`, and runs nothing. */
int minters_add(struct minters *minters, const struct local_policy *p, const char *secret,
                const json_t *from, const struct grants *grants, struct err *e);
/* Cites a new handle for each in the request's secret_values. */
int minters_register(struct minters *minters, json_t *request, struct err *e);
void minters_close(struct minters *minters);
