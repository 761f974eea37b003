/* store.h: the store that wire/image.h describes, as one job sees it. Each job holds a shared lock
 * on it, and collecting an exclusive one. */
#pragma once

#include "base/err.h"
#include "wire/image.h"

#include <stdint.h>

struct store {
    int blobs_fd;
    int trees_fd; /* -1 for a pull */
    enum image_ids ids;
};

/* Opens the folders beneath path, and waits for the lock. */
int store_open(struct store *store, const char *path, enum image_job job, enum image_ids ids,
               struct err *e);
void store_close(struct store *store);
/* flock(), but it stops waiting when the daemon gives up. */
int store_lock(int fd, int kind, struct err *e);
/* Fails unless this many more bytes would leave some room for the rest of the machine. */
int store_check_room(const struct store *store, uint64_t bytes, struct err *e);
/* Like err_sys() for a failed call on the store, but knows a full disk. */
int store_error(struct err *e, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
