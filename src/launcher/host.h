/* host.h: what the launcher learns and prepares once, and every box then starts from.
 * The launcher's working directory is HUTCH_HOME, and the names below are relative to it. */
#pragma once

#include "base/buf.h"
#include "base/home.h"
#include "launcher/cgroup_home.h"
#include "launcher/pool.h"
#include "launcher/syscall_filter.h"
#include "wire/launcher.h"

#include <sys/types.h>

#define HOME_BOXES "boxes"
#define HOME_CLUSTER "cluster"
#define HOME_IMAGES "images"
#define HOME_MINTERS "minters" /* a socket for each, named by its handle */
#define HOME_SNAPSHOTS "snapshots"
#define HOME_STAGE "stage" /* empty: each box assembles its root here, in its own namespace */
#define HOME_STATE "state"

/* In a box's directory. A flock on the directory itself is held from before its keeper is forked
 * until that has gone, and the POSIX lock on BOX_KEEPER_LOCK tells the keeper's pid. */
#define BOX_KEEPER_LOCK "keeper.lock"
#define BOX_KEEPER_SOCKET "keeper.sock"

struct host {
    struct home home;
    int boxes_fd;
    int log_fd;
    char program_dir[PATH_MAX];
    uid_t uid;
    gid_t gid;
    bool privileged; /* the machine's root, as opposed to rootless */
    bool storage_forced;
    enum storage_kind storage; /* the first kind to try */
    bool may_redirect;         /* false under HUTCH_DOOR=listeners */
    bool uses_templates;       /* false under HUTCH_TEMPLATES=off */
    struct pool pool;
    struct cgroup_home cgroups;
    struct syscall_filters filters;
    struct buf cpuinfo;
};

/* Opens the home and enters it. Root first moves to a mount namespace of its own. */
int host_open(struct host *host, const char *home_path, struct err *e);
/* The slow part, which can run while the daemon starts. */
int host_prepare(struct host *host, struct err *e);
/* Gives back the space that only boxes and snapshots need, if there are none. */
void host_tidy(struct host *host);
