/* prune.h: clearing out the files that we keep under boxes' ids. */
#pragma once

#include "cli/conn.h"

/* True now and then, since pruning asks the daemon about each old file. */
bool prune_is_due(void);
/* Removes those that are older than this, if the daemon has forgotten their boxes. */
void prune_forgotten(struct conn *conn, int dir_fd, int64_t age_ms);
