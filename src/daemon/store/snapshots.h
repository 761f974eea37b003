/* snapshots.h: the snapshots' records. Writes and results are as in store.h. */
#pragma once

#include "json/json.h"

/* `name` may be NULL. */
void store_put_snapshot(const char *id, const char *name, const json_t *record);
void store_delete_snapshot(const char *id);
/* By name, or else by id. */
json_t *store_find_snapshot(const char *name_or_id);
/* The first after *after, which starts as 0 and is then moved to it. */
json_t *store_next_snapshot(int64_t *after);
int64_t store_count_snapshots(void);
int64_t store_count_snapshots_starting(const char *prefix);
