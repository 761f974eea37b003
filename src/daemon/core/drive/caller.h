/* caller.h: who is using the drive, and whether they may. */
#pragma once

#include "daemon/core/box.h"
#include "policy/drive.h"

/* It borrows all three. */
struct drive_caller {
    const char *principal;
    const struct box *box; /* NULL for the principal's own call */
    const json_t *manifest;
};

bool drive_caller_may(const struct drive_caller *caller, enum drive_access access,
                      const char *path);
/* The same, for a path that is checked first. A refusal is recorded. */
int drive_caller_check(const struct drive_caller *caller, enum drive_access access,
                       const char *path, struct err *e);
/* Each of a box's calls is recorded, so they are paced. Returns when this one may go ahead, on the
 * steady clock. */
int64_t drive_caller_take_turn(const struct drive_caller *caller);
/* The API's `by`. */
json_t *drive_caller_describe(const struct drive_caller *caller);
/* Takes data. */
void drive_caller_record(const struct drive_caller *caller, const char *type, json_t *data);
