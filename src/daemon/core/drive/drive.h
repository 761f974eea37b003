/* drive.h: durable, versioned files that outlive boxes. Every write and removal adds a version,
 * with who made it, and is on the disk before it is answered. Entries are the API's DriveFile. */
#pragma once

#include "daemon/core/drive/caller.h"

enum { DRIVE_ANY_VERSION = -1 };

/* Starts to clear away uploads that a crash has cut off. */
void drive_start(void);

/* A descriptor of a file's bytes. Version 0 is the latest. */
int drive_open(const struct drive_caller *caller, const char *path, int64_t version, struct err *e);

struct drive_listing {
    const char *prefix;
    bool with_removed;
    size_t limit;
    json_t *items; /* an array, to which the latest version of each path is added */
    char *after;   /* the last path looked at, or NULL; the caller frees it */
    bool more;     /* there are others after a full page */
};

/* Adds what the caller may read. Looks at only so many: false means that it wants another turn. */
bool drive_list(const struct drive_caller *caller, struct drive_listing *listing);
/* An array of at most `limit` versions, the oldest first. */
json_t *drive_history(const struct drive_caller *caller, const char *path, int64_t after,
                      size_t limit, struct err *e);

enum drive_change_kind {
    DRIVE_PUT,
    DRIVE_REMOVE,
    DRIVE_PURGE, /* erases every version, which no box may do */
};

struct drive_change;

/* It is made only if the latest version is `if_version` by then, or with 0 if there is no such
 * file. The caller and the path must outlive it. */
struct drive_change *drive_change_begin(const struct drive_caller *caller,
                                        enum drive_change_kind kind, const char *path,
                                        int64_t if_version, struct err *e);
int drive_change_write(struct drive_change *change, struct slice bytes, struct err *e);
/* A step, once all is written: 0 until it wakes owner; 1 with an entry that is the caller's; or -1.
 */
int drive_change_finish(struct drive_change *change, struct task *owner, json_t **entry,
                        struct err *e);
/* Unless it has been stored, nothing of it is left. Accepts NULL. */
void drive_change_free(struct drive_change *change);

/* Between the files of this folder. Always returns -1. */
int drive_lacks(const char *path, struct err *e);
