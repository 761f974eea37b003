/* archive.h: writing a tar archive entry by entry, and the archive in which a guest reports
 * changes:
 *
 *     files/PATH      each file or link that is new or differs from the manifest
 *     objects/NAME    the new loose objects and packs of .git/objects, if there is a tip
 *     busy            empty, now and then, to show that the guest is still looking
 *     summary         last: a message with the fields below */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <sys/stat.h>

#define CHANGES_FILES "files/"
#define CHANGES_OBJECTS "objects/"
#define CHANGES_BUSY "busy"
#define CHANGES_SUMMARY "summary"

enum summary_field {
    SUMMARY_REMOVED = 1, /* a path; repeated */
    SUMMARY_UNREADABLE,  /* likewise, or too large to send */
    SUMMARY_TIP,         /* HEAD if it has moved, or else the branch with the latest new commit */
    SUMMARY_DIGEST,      /* as in the CLOSE */
    SUMMARY_NO_HEAD,     /* there is no telling whether HEAD has moved */
    SUMMARY_BRANCH,      /* "ID NAME" of one that leads to a new commit; repeated */
};

enum { ARCHIVE_PIECE = 64 * 1024 };

typedef int byte_sink(void *context, struct slice bytes, struct err *e);

/* Set the first two members. The sink gets at most ARCHIVE_PIECE bytes at a time. */
struct archive {
    byte_sink *send;
    void *context;
    struct buf pending;
};

int archive_put_directory(struct archive *a, const char *path, const struct stat *st,
                          struct err *e);
int archive_put_link(struct archive *a, const char *path, const char *target, const struct stat *st,
                     struct err *e);
int archive_put_bytes(struct archive *a, const char *path, struct slice content, struct err *e);
/* The first st_size bytes of fd, which also go to `also` unless that is NULL. A file that shrinks
 * meanwhile is ERR_CONFLICT. */
int archive_put_file(struct archive *a, const char *path, int fd, const struct stat *st,
                     byte_sink *also, void *context, struct err *e);
int archive_flush(struct archive *a, struct err *e);
int archive_finish(struct archive *a, struct err *e);
void archive_free(struct archive *a);
