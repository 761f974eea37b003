/* core.h: starting the core, and what it does for all boxes at once. */
#pragma once

#include "daemon/core/box.h"

/* Opens the store, and starts to adopt the boxes of the last daemon and to remove the rest. */
int core_start(int launcher_fd, struct err *e);
/* live_boxes_changed or gate_changed is rung when these may have changed. */
bool core_is_starting(void);
size_t core_count_boxes(void);
/* Call before telling a client that anything has been done. */
int core_commit(struct err *e);
