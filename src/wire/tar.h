/* tar.h: the tar format, with no I/O. Writes ustar with pax headers where a value does not fit.
 * Reads that, V7, and GNU's long names and base-256 numbers, from hostile input. Of a pax header
 * it uses path, linkpath, size and mtime; global headers and volume labels are skipped. Sparse and
 * multi-volume members are refused. Names come back as written: judging them is up to the caller.
 */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <time.h>

enum {
    TAR_BLOCK = 512,
    TAR_MAX_PATH = 4095,             /* bytes in a name or a link's target, as the archive has it */
    TAR_MAX_EXTENDED = 1024 * 1024,  /* bytes in one extended header */
    TAR_MAX_HEADER = 20 * TAR_BLOCK, /* the most that tar_put_header() appends, xattrs aside */
};

enum tar_type { TAR_FILE, TAR_DIRECTORY, TAR_SYMLINK, TAR_HARDLINK, TAR_SPECIAL };

struct tar_entry {
    enum tar_type type;
    const char *path;
    const char *link; /* the target of either kind of link */
    uint32_t mode;    /* at most 07777 */
    uint64_t size;    /* of a file's content; 0 for the other types */
    struct timespec mtime;
    /* For writing only. */
    uint16_t uid, gid;
    struct slice xattrs; /* from tar_put_xattr() */
};

/* What extended headers have said about the next entry. An empty name means nothing was said. */
struct tar_overrides {
    char path[TAR_MAX_PATH + 1], link[TAR_MAX_PATH + 1];
    uint64_t size;
    struct timespec mtime;
    bool has_size, has_mtime, sparse;
};

/* Start one zeroed. All but `entry` belongs to tar_read(). */
struct tar_reader {
    struct tar_entry entry; /* valid from TAR_ENTRY until the call after its last content */
    enum { TAR_IN_HEADER, TAR_IN_EXTENDED, TAR_IN_CONTENT, TAR_IN_PADDING, TAR_AT_END } state;
    uint8_t block[TAR_BLOCK];
    size_t block_len;
    uint64_t remaining, padding;
    struct buf extended;
    bool announced; /* extended headers have been read, and their entry has not */
    struct tar_overrides next;
};

enum tar_event {
    TAR_BAD = -1, /* the reader cannot be used any more */
    TAR_MORE,     /* all the input was taken */
    TAR_ENTRY,    /* see reader->entry; its `size` bytes of content follow */
    TAR_CONTENT,  /* not empty; borrows from the input */
};

/* Failures are ERR_BAD_ARCHIVE, or ERR_TOO_LARGE at a limit. Only zeros may follow the end. */
enum tar_event tar_read(struct tar_reader *r, struct slice *in, struct slice *content,
                        struct err *e);
/* Fails unless the archive's end has been read. */
int tar_read_finish(const struct tar_reader *r, struct err *e);
void tar_reader_free(struct tar_reader *r);

/* Appends an entry's header, whole or not at all, with the time in whole seconds.
 * Fails if a name is too long or out is full. TAR_SPECIAL is written as a FIFO. */
bool tar_put_header(struct buf *out, const struct tar_entry *entry);
/* Appends an extended attribute's record, whole or not at all. A name with "=" cannot have one. */
bool tar_put_xattr(struct buf *records, const char *name, struct slice value);
/* Appends the zeros that follow content of this size. */
bool tar_put_padding(struct buf *out, uint64_t size);
bool tar_put_end(struct buf *out);
