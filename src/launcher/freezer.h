/* freezer.h: how a keeper stops all of its box's processes, and lets them go on. It uses the
 * cgroup's freezer or, where there is none, a tracer. */
#pragma once

#include "launcher/cgroup.h"

struct freezer {
    const struct cgroup *cgroup;
    pid_t guest;
    int switch_fd; /* the cgroup's, or -1 */
    pid_t tracer;
    bool frozen;
};

/* Before the keeper is confined. */
void freezer_init(struct freezer *f, const struct cgroup *cgroup, pid_t guest);
/* Waits until all have stopped, unless stop_fd becomes readable. After a failure they run. */
int freezer_freeze(struct freezer *f, int stop_fd, struct err *e);
void freezer_thaw(struct freezer *f);
