/* members.h: the members of a hostile tar archive, as libarchive reads them. */
#pragma once

#include "image/inflow.h"

#include <archive_entry.h>

/* Start one zeroed. */
struct members {
    struct archive_entry *entry; /* the current one */
    const char *name;            /* as written */
    struct archive *archive;
    struct inflow *in;
    struct err failure;
};

#define AUTO_MEMBERS __attribute__((cleanup(members_close)))

/* Borrows in. */
int members_open(struct members *m, struct inflow *in, struct err *e);
/* 1 with the next member, or 0 at the end. */
int members_next(struct members *m, struct err *e);
/* 1 with some of the current member's content and its place, which skips holes; or 0. */
int members_read(struct members *m, struct slice *bytes, uint64_t *offset, struct err *e);
/* In the plain archive: where the current member's content starts, until it is read. */
uint64_t members_content_offset(const struct members *m);
/* The same for its header or, at the end, for the zeros that should mark the end. */
uint64_t members_header_offset(const struct members *m);
void members_close(struct members *m);
