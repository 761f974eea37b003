/* saved_note.h: SAVED_NOTE, which says what a saved sandbox needs, and what its files are. */
#pragma once

#include "base/checksum.h"
#include "wire/launcher.h"
#include "wire/saved.h"

enum { SAVED_TEXT_SIZE = 128 };

struct saved_file {
    char name[SAVED_NAME_SIZE];
    uint64_t size;
    bool has_sum;
    struct checksum sum;
};

struct saved_grant {
    char target[GRANT_TARGET_SIZE];
    bool live;
};

struct saved_note {
    enum walls walls;
    char version[SAVED_TEXT_SIZE], processor[SAVED_TEXT_SIZE];
    bool emulated, root, one_id, redirects;
    uint64_t memory, cpus, disk, shape; /* whole CPUs */
    size_t grant_count, file_count;
    struct saved_grant grants[LAUNCHER_MAX_GRANTS];
    struct saved_file files[SAVED_MAX_FILES];
};

bool saved_name_is_valid(const char *name);
/* Whether it names one of a microVM's read-only disks. */
bool saved_name_is_disk(const char *name);
const struct saved_file *saved_note_find(const struct saved_note *note, const char *name);
void saved_note_put(struct buf *m, const struct saved_note *note);
/* Reads and checks: it is safe on any bytes. */
int saved_note_get(struct slice m, struct saved_note *out, struct err *e);
