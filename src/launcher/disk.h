/* disk.h: a box's layer where it outlasts the box's processes: in the pool, in an image or in a
 * directory. A copy is made as a draft beside it, and then takes its place in one step. These calls
 * block. The descriptors that they return are of the layer's top: for root, detached mounts. */
#pragma once

#include "launcher/source.h"

#define DISK_DIRECTORY "layer" /* in the box's directory */

struct disk {
    const struct host *host;
    const char *id;
    int dir_fd; /* the box's directory */
    enum storage_kind kind;
    uint64_t limit;
    bool persistent;
};

/* Sets `kind` to that of the layer that the box has. */
int disk_find(struct disk *disk, struct err *e);
int disk_open(const struct disk *disk, struct err *e);
/* An empty one. */
int disk_make(const struct disk *disk, struct err *e);
/* For root, the copy's ids count from first_id. A failure leaves no draft. */
int disk_draft(const struct disk *disk, const struct source *source, uid_t first_id, struct err *e);
/* Makes the draft the layer, and leaves what was there, if anything, as the draft. */
int disk_install(const struct disk *disk, struct err *e);
int disk_drop_draft(const struct disk *disk, struct err *e);
/* Removes what a box has in the pool; the rest goes with its directory. */
int disk_leave_pool(const struct host *host, const char *id, struct err *e);
/* Like err_sys(), but that a lack of room on the host is called one. */
int disk_explain(struct err *e, const char *step);
/* The same, where it is the box's own limit that `size` bytes have met. */
int disk_explain_limit(struct err *e, uint64_t size, uint64_t limit);
