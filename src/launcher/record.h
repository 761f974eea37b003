/* record.h: the launcher's own note of what a box was made of: its image and its grants. It never
 * changes, and each snapshot has a copy. So a fork or a restart can be given the same host files,
 * with the same rights, although the daemon can name none.
 *
 * Whoever copies or replaces a box's layer holds a flock on its record, and removal waits for it.
 */
#pragma once

#include "launcher/host.h"

#define RECORD_FILE "record"

struct launch;

struct record {
    struct launch_image image;
    uint64_t disk;
    bool persistent;
    enum walls walls;
    struct buf stored; /* a msg.h message */
};

#define AUTO_RECORD __attribute__((cleanup(record_free)))

/* These three return -1 and set errno on failure. */
int record_read(int dir_fd, struct record *out);
int record_write(int dir_fd, const struct record *record, bool durably);
/* Waits for the lock, and returns the descriptor that holds it. */
int record_lock(int dir_fd);

void record_of_launch(const struct launch *launch, struct record *out);
/* Makes the record's grants the launch's, once sure that each path still leads to the same file. */
int record_reopen_grants(const struct record *record, struct launch *launch, struct err *e);
void record_free(struct record *record);
