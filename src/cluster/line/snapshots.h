/* snapshots.h: the snapshots' files, one for each. We never look into the archives that they hold.
 *
 * A file has frames of wire/frame.h: the DATA of POD_SNAPSHOT, and an EOF. */
#pragma once

#include "base/err.h"
#include "loop/loop.h"
#include "wire/frame.h"

int snapshots_init(int state_fd, struct err *e);
/* The SNAPSHOT of a request, into BOX_ID_SIZE bytes. */
int snapshots_get_id(struct slice request, char *id, struct err *e);

struct intake;

/* It refuses to grow much beyond a box's disk limit. */
struct intake *intake_begin(const char *id, uint64_t disk_limit, struct err *e);
int intake_add(struct intake *d, const struct frame *data, struct err *e);
/* A step, once all is added: 1 when the file has its name, 0 until it wakes the owner, or -1. */
int intake_finish(struct intake *d, bool durably, struct task *owner, struct err *e);
uint64_t intake_size(const struct intake *d);
/* Leaves nothing behind unless it was finished. Accepts a pointer to NULL. */
void intake_drop(struct intake **d);

struct replay;

struct replay *replay_open(const char *id, uint64_t disk_limit, struct err *e);
/* The next DATA or the EOF, which lasts until the next call. */
int replay_next(struct replay *r, struct frame *out, struct err *e);
/* Accepts a pointer to NULL. */
void replay_drop(struct replay **r);
