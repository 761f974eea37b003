/* source.h: the layer of a box or of a snapshot, open for reading. Until it is closed, it cannot be
 * removed, and a box that lives is frozen. These calls block, so they are for workers. */
#pragma once

#include "launcher/record.h"

struct source {
    /* The layer's top. For root, the id that a box sees is the owner's modulo IDS_PER_BOX. */
    int fd;
    enum storage_kind kind;
    struct record record;
    uint64_t size;        /* of a snapshot; 0 if it is not known */
    int lock_fd, hold_fd; /* keep it there, and the box frozen; the second may be -1 */
};

#define SOURCE_INIT ((struct source){.fd = -1, .lock_fd = -1, .hold_fd = -1})
#define AUTO_SOURCE __attribute__((cleanup(source_close)))

/* Start `out` as SOURCE_INIT, and close it after a failure too. */
int source_open_box(const struct host *host, const char *id, struct source *out, struct err *e);
/* The same, and has the box, which must live, save its memory. */
int source_open_with_memory(const struct host *host, const char *id, struct source *out,
                            struct err *e);
int source_open_snapshot(const struct host *host, const char *id, struct source *out,
                         struct err *e);
void source_close(struct source *source);
/* For a box whose record could not be opened, going by errno. */
int source_explain_no_record(const struct host *host, const char *id, struct err *e);
