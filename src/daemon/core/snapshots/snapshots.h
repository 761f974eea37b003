/* snapshots.h: boxes' files as they were at one moment.
 *
 * SNAPSHOT is {id, name?, state, created_at, isolation?, box?, family?, storage?, size?, base,
 * image?}. `image` is the IMAGE beneath, unless that is `host`, and `base` the name that it had. An
 * imported one has no `box`, and is only its image. A record is stored before its files are made
 * and until they are gone; it counts only while its state is "ready". Each that is returned
 * belongs to the caller. */
#pragma once

#include "json/json.h"

/* Fails with ERR_NO_SNAPSHOT. */
json_t *snapshot_find(const char *name_or_id, struct err *e);
/* Whether a snapshot has this name, or is about to. No image may then take it. */
bool snapshot_has_name(const char *name);
