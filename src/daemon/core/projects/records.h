/* records.h: what is known of each box's changes. A record is apart from its box's, and outlasts
 * it: removing a box loses no work. It is {box, name, baseline, state, files, commits, digest,
 * applied, ended_at, detail}, of which the counts are the guest's word or the client's. */
#pragma once

#include "daemon/core/box.h"

#define PROJECT_LIVE "live" /* the changes are in the box */
#define PROJECT_KEPT "kept"
#define PROJECT_LOST "lost"

void project_record_add(const struct box *box);
json_t *project_record_find(const struct caller *caller, const char *id_or_name, struct err *e);
bool project_record_is_seen(const struct caller *caller, const json_t *record);
bool project_record_is(const json_t *record, const char *state);
json_t *project_record_describe(const json_t *record);
/* With the changes, and the baseline if nothing else needs that. */
int project_record_remove(const json_t *record, struct err *e);
/* The changes that the guest calls `digest` have been applied, but for these. */
int project_record_applied(json_t *record, const char *digest, uint64_t files, bool commits,
                           struct err *e);
/* For the caller to free. */
char *project_archive_path(const char *box_id);
