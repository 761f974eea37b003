/* snapshots.h: boxes' files, and in a sandbox their memory, as they were at one moment.
 *
 * SNAPSHOT is {id, name?, state, created_at, image?}. `image` is the IMAGE beneath, unless that is
 * `host`. An imported one without memory is only that. Any other has a layer in the launcher, and
 * {base, isolation, backend?, emulated?, processes, project?, storage, size?, memory_size?}, where
 * `base` is the name that its image had; and, unless it was imported, {box, furnishing,
 * untrusted?}. With `processes` it also has its box's {root, limits, main}, the `inputs` among its
 * mounts, the number of its `last_process`, and `commands`: [{id, command, tag?, tty, stdin,
 * elapsed, timeout}], in milliseconds.
 *
 * A record is stored before its files are made and until they are gone; it counts only while it has
 * a name and its state is "ready". Each that is returned belongs to the caller. */
#pragma once

#include "loop/loop.h"
#include "json/json.h"

struct box;

enum { SNAPSHOTS_MAX = 1024, SNAPSHOT_MAX_NAME = 63, SNAPSHOT_MAX_COMMANDS = 512 };

/* Fails with ERR_NO_SNAPSHOT. */
json_t *snapshot_find(const char *name_or_id, struct err *e);
bool snapshot_is_listed(const json_t *snapshot);
bool snapshot_has_layer(const json_t *snapshot);
/* The API's Snapshot. */
json_t *snapshot_describe(const json_t *snapshot);
int snapshot_check_name(const char *prefix, const char *name, struct err *e);
/* A record that is not stored yet, whose name starts with the prefix. Without a name, it gets one
 * from its id. */
json_t *snapshot_draft(const char *prefix, const char *name, struct err *e);
void snapshot_save(json_t *snapshot, const char *state);

/* In jobs.c. A job runs to its end whether or not anyone still waits for it. */
struct snapshot_job;

/* Once the boxes are adopted: removes what a crash has left half made or half removed. */
void snapshots_start(void);
/* Whether a snapshot of it would have its processes now, unless asked not to. */
bool snapshot_can_keep_processes(const struct box *box);
/* Takes the draft. One whose name has been deleted is removed when the job is released. */
struct snapshot_job *snapshot_take(struct box *box, json_t *draft, bool files_only,
                                   struct task *owner, struct err *e);
/* It is no longer listed from now on; its files go once nobody holds them. */
struct snapshot_job *snapshot_remove(json_t *snapshot, struct task *owner);
/* 0 until it wakes its owner; then 1 with the record, which the job still owns; or -1. */
int snapshot_job_outcome(const struct snapshot_job *job, json_t **snapshot, struct err *e);
/* Takes a struct snapshot_job, or NULL. */
void snapshot_job_release(void *job);

/* Around anything that reads a snapshot's files. */
void snapshot_hold(const char *id);
void snapshot_let_go(const char *id);
