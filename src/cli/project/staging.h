/* staging.h: the two sides of each change, behind changes.h. Private to this folder. */
#pragma once

#include "cli/project/baseline.h"
#include "cli/project/changes.h"
#include "cli/project/report.h"
#include "cli/project/tally.h"

struct project_record {
    struct baseline baseline;
    struct workroom staging;
    struct report report;
    struct tally stranded; /* what differs, but cannot come back */
    bool commits_stranded;
};

/* NULL if there is no file on that side. */
const struct manifest_entry *staging_side(const struct project_record *r, const char *path,
                                          bool after);
/* For a file that had been applied, and that the box has put back: the guest had nothing to report.
 */
int staging_add_original(const struct project_changes *c, const struct manifest_entry *entry,
                         struct err *e);
