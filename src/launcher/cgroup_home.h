/* cgroup_home.h: where boxes' cgroups go: beneath the one that the launcher runs in. */
#pragma once

#include <stdbool.h>

enum controller {
    CGROUP_MEMORY,
    CGROUP_PIDS,
    CGROUP_CPU,
    CGROUP_CPUACCT,
    CGROUP_CONTROLLERS,                  /* those that limit or count */
    CGROUP_FREEZER = CGROUP_CONTROLLERS, /* only in v1 is it one of its own */
    CGROUP_KINDS,
};

extern const char *const CONTROLLER_NAMES[CGROUP_KINDS];

struct cgroup_home {
    bool v2;
    char *path[CGROUP_KINDS]; /* NULL for a controller that is not ours to use */
};

/* With cgroup v2 this moves the process into a leaf, if need be in a new systemd scope. */
void cgroup_home_find(struct cgroup_home *out);
