/* view.h: one pass over a project, which writes the archive for the box and the baseline for us. */
#pragma once

#include "cli/project/baseline.h"
#include "cli/project/project.h"
#include "tree/project/archive.h"

/* Fills in the baseline, whose room is open, and says on stderr what the box does not get. */
int view_write(const struct project *project, struct archive *archive, struct baseline *baseline,
               struct err *e);
