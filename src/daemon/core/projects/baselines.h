/* baselines.h: what clients upload for a project. A tree waits in a file without a name, for one
 * box and a few minutes. Its manifest stays for as long as a box, its changes or a snapshot need
 * it. A tree can also stand alone, as an input. Only its uploader's principal can use it.
 */
#pragma once

#include "daemon/core/access/caller.h"

#define PROJECTS_DIR "projects"

enum baseline_part { BASELINE_TREE, BASELINE_MANIFEST };

struct baseline_upload;

/* The tree comes first. */
struct baseline_upload *baseline_upload_begin(const struct caller *caller, const char *id,
                                              enum baseline_part part, struct err *e);
int baseline_upload_write(struct baseline_upload *u, struct slice bytes, struct err *e);
int baseline_upload_finish(struct baseline_upload *u, struct err *e);
void baseline_upload_free(void *upload);

/* Fails unless both parts are there, and no box has taken the tree. */
int baseline_claim(const char *id, const char *principal, struct err *e);
int baseline_claim_tree(const char *id, const char *principal, struct err *e);
/* These return descriptors. */
int baseline_take_tree(const char *id, struct err *e);
int baseline_open_manifest(const char *id, struct err *e);
/* Drops a tree that waits, and then the manifest unless something needs it. */
void baseline_release(const char *id);
/* Whether it is waiting, and is of this principal. */
bool baseline_waits_for(const char *id, const char *principal);
/* Removes those that nothing needs, and returns the ids of the rest; NULL if it cannot look. */
json_t *baselines_sweep(void);
bool baseline_id_is_valid(const char *id);
