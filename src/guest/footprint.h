/* footprint.h: the files that were changed, or read, while a command ran. Changes are the
 * difference between two listings, which works on every tier and holds nothing in the kernel. */
#pragma once

#include "guest/listing.h"

#include <sys/queue.h>

/* Paths for the exit message, as fields of it. */
struct file_report {
    struct buf fields;
    size_t count;
    uint64_t omitted;
    bool incomplete;
};

struct footprint {
    struct buf roots; /* GF_RECORD_CHANGES fields */
    bool is_usual;    /* nobody named them, so they must cost next to nothing */
    struct listing before;
    struct file_report changes, reads;
    LIST_ENTRY(footprint) link; /* among those that hear of reads */
    bool hears_reads;
};

/* By GUEST_START's fields, before the command can run. */
void footprint_begin(struct footprint *f, struct slice request);
void footprint_end(struct footprint *f);
void footprint_describe(const struct footprint *f, struct buf *exit);
void footprint_free(struct footprint *f);
/* Appends a GF_FILE, or counts it if the report is full. */
void file_report_add(struct file_report *report, unsigned change, const char *path);

/* In reads.c. */
void reads_listen(struct footprint *f, struct slice request);
void reads_stop(struct footprint *f);
