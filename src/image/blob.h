/* blob.h: the store's blobs. One gets its name only when it is whole, matches that name and is on
 * the disk. Readers verify it again. A mismatch is ERR_BAD_IMAGE. */
#pragma once

#include "base/mem.h"
#include "image/digest.h"
#include "image/store.h"

#define BLOB_MAX_SIZE GIB(64)
#define BLOB_PARTIAL ".part" /* ends the name of an unfinished one */

bool blob_exists(const struct store *store, const struct digest *d, uint64_t size);
/* For reading; the caller verifies. Fails with ERR_NO_IMAGE if it is missing. */
int blob_open(const struct store *store, const struct digest *d, struct err *e);
bool blob_is_intact(int fd, const struct digest *d);
/* Describes bytes that are not what was promised. Returns -1. */
int blob_mismatch(const struct digest *expected, uint64_t expected_size, const struct digest *found,
                  uint64_t found_size, struct err *e);
/* Removes a blob that proved not to match its name, so that it can be fetched again. Returns -1. */
int blob_damaged(const struct store *store, const struct digest *d, struct err *e);
/* Appends a small one to out, verified. */
int blob_read(const struct store *store, const struct digest *d, struct buf *out, struct err *e);
int blob_put(const struct store *store, struct slice bytes, struct digest *out, struct err *e);

/* Start one zeroed. */
struct blob_writer {
    uint64_t size; /* so far */
    const struct store *store;
    int fd;
    char name[80];
    struct hasher hasher;
    bool is_expected;
    struct digest expected;
    uint64_t max_size, checked_size;
};

#define AUTO_BLOB __attribute__((cleanup(blob_drop)))

/* Begins one whose digest is not known yet. */
int blob_begin(struct blob_writer *w, const struct store *store, struct err *e);
enum { BLOB_BUSY = 2 };
/* Returns 1 if the store has this blob, and BLOB_BUSY if another job is writing it.
 * Otherwise 0, with w->size bytes left from an earlier attempt: perhaps all of them. */
int blob_resume(struct blob_writer *w, const struct store *store, const struct digest *d,
                uint64_t size, struct err *e);
/* Fails beyond the expected size. */
int blob_write(struct blob_writer *w, struct slice bytes, struct err *e);
/* Forgets all that was written. */
int blob_restart(struct blob_writer *w, struct err *e);
/* Verifies and names it; out may be NULL. After a mismatch, it is as after blob_restart(). */
int blob_finish(struct blob_writer *w, struct digest *out, struct err *e);
/* What is unfinished stays for the next blob_resume(), unless it came from blob_begin(). */
void blob_drop(struct blob_writer *w);
