/* report.h: a guest's archive of changes, which is hostile, checked and unpacked as it arrives. */
#pragma once

#include "tree/project/manifest.h"
#include "wire/tar.h"

/* Start one zeroed. */
struct report {
    struct manifest
        files; /* ENTRY_ABSENT if removed, ENTRY_WITHHELD if the guest could not read it */
    struct git_id tip;
    bool lost_head;
    char digest[2 * DIGEST_SIZE + 1];

    struct unpack *unpack;
    struct tar_reader reader;
    enum { REPORT_SKIPS, REPORT_FILE, REPORT_OBJECT, REPORT_SUMMARY } member;
    uint64_t unread, cost;
    struct digester digester;
    struct buf summary;
    bool has_summary;
};

/* Files go beneath files/ in dir_fd, and git's objects beneath objects/. */
void report_begin(struct report *r, int dir_fd);
int report_write(struct report *r, struct slice bytes, struct err *e);
/* Afterwards the paths are clean, sorted and distinct. */
int report_finish(struct report *r, struct err *e);
void report_free(struct report *r);
