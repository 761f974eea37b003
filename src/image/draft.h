/* draft.h: a tree in the making. It gets its name in one step, once all of it is on the disk. */
#pragma once

#include "image/digest.h"
#include "image/store.h"

/* Start one zeroed. */
struct draft {
    int fd; /* its top */
    const struct store *store;
    char name[32];
};

#define AUTO_DRAFT __attribute__((cleanup(draft_drop)))

bool tree_exists(const struct store *store, const struct digest *tree);
/* The bytes in its files. */
uint64_t tree_size(const struct store *store, const struct digest *tree);
/* Starts with new directories and hard links to the files of `from`, or empty if that is NULL.
 * Also removes the drafts of helpers that were killed. */
int draft_begin(struct draft *d, const struct store *store, const struct digest *from,
                struct err *e);
/* If another job was quicker, its tree stands. Either way the draft is over. */
int draft_keep(struct draft *d, const struct digest *tree, struct err *e);
void draft_drop(struct draft *d);
/* Removes a tree or a draft, taking its name away first. Sets errno. */
int tree_remove(const struct store *store, const char *name);
