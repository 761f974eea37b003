/* boxes.h: the daemon's operations on boxes. Each takes its link, and answers on it. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

/* Finds the boxes of an earlier hutch-cluster. */
int boxes_load(struct err *e);

void boxes_start(struct slice request, int link_fd);
void boxes_adopt(struct slice request, int link_fd);
void boxes_destroy(struct slice request, int link_fd);
void boxes_pause(struct slice request, int link_fd);
void boxes_snapshot(struct slice request, int link_fd);
void boxes_list(struct slice request, int link_fd);

/* Gives up the pods that have not been given their box yet. */
void boxes_abandon_starts(void);
