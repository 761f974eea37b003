/* snapshot.h: kept copies of writable layers. Each is a directory in HOME_SNAPSHOTS or, where there
 * is a pool, in the same folder there. It holds its box's record, and is whole once SNAPSHOT_LAYER
 * is in it. Its maker and remover hold an exclusive flock on it, and readers a shared one.
 * These calls block, so they are for workers. */
#pragma once

#include "launcher/host.h"

#define SNAPSHOT_LAYER "layer"
#define SNAPSHOT_SIZE "size"

struct snapshot_facts {
    enum storage_kind kind;
    uint64_t size, memory_size;
};

struct snapshot_order {
    char box[BOX_ID_SIZE], id[SNAPSHOT_ID_SIZE];
    bool durably, with_memory;
};

int snapshot_take(const struct host *host, const struct snapshot_order *order,
                  struct snapshot_facts *out, struct err *e);
/* Whole or not. One that does not exist is no failure. */
int snapshot_forget(const struct host *host, const char *id, struct err *e);
/* Opens the folder for STORAGE_POOL or STORAGE_DIRECTORY; -1 with errno if there is none. */
int snapshot_folder(const struct host *host, enum storage_kind kind);
/* Likewise, the folder that has this snapshot. */
int snapshot_find(const struct host *host, const char *id, enum storage_kind *kind);
