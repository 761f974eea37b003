/* cgroup.h: one box's cgroups, v1 or v2. */
#pragma once

#include "launcher/host.h"
#include "walls/rights.h"

#define CGROUP_V1_STATE "freezer.state"

struct cgroup {
    bool v2;
    char *path[CGROUP_KINDS];
    int fd[CGROUP_KINDS]; /* -1 where the host has none for us */
};

/* Notes them in the box's directory first, since a later launcher may run in another cgroup. */
int cgroup_create(const struct cgroup_home *home, const struct launch_spec *spec,
                  const struct launch_limits *limits, int box_dir_fd, struct cgroup *out,
                  struct err *e);
/* Moves the calling process in; it must have one thread. */
int cgroup_enter(const struct cgroup *cgroup, struct err *e);
/* Removes those noted in the box's directory, killing whatever is still in them. */
int cgroup_remove(int box_dir_fd, struct err *e);
/* A file that holds one number or, with a key, lines of "key number". */
bool cgroup_read(const struct cgroup *cgroup, enum controller controller, const char *file,
                 const char *key, uint64_t *out);
