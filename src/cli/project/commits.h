/* commits.h: the object files that a box sent, made into one pack by the host's git. */
#pragma once

#include "cli/project/baseline.h"
#include "cli/project/report.h"

/* A descriptor of the pack of all that the report's tip has beyond the baseline's HEAD. staging_fd
 * is the directory that a report was unpacked in, from which the objects are moved. Warns of the
 * branches that the tip leaves out. */
int commits_pack(const struct baseline *baseline, int staging_fd, const struct report *report,
                 struct err *e);
