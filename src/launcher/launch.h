/* launch.h: one box on its way up. The launcher fills the first part, the keeper the second, and
 * the process that becomes the guest builds the box from both. */
#pragma once

#include "launcher/cgroup.h"
#include "launcher/grants.h"
#include "launcher/host.h"
#include "launcher/ids.h"
#include "launcher/image.h"
#include "launcher/layer.h"
#include "launcher/vmm.h"

#include <sched.h>

struct launch {
    const struct host *host;
    struct launch_spec spec;
    struct grant grants[LAUNCHER_MAX_GRANTS];
    int dir_fd;
    unsigned turn; /* spreads boxes over the CPUs */

    enum ids_mapping ids;
    uid_t first_id; /* the id of the box's root where the box is built; 0 unless IDS_RANGE */
    int userns_fd;  /* not with IDS_SINGLE */
    struct cgroup cgroup;
    struct layer layer;
    struct image image;
    cpu_set_t cpus;
    struct launch_limits outer; /* of the cgroups: a sandbox needs more than its box gets */

    /* For a sandbox. */
    struct vmm vmm;
    uint64_t sandbox_cpus;
    struct saved_note *memory; /* that it resumes, or NULL */
    int memory_fd;
    bool without_disk; /* for the boot of a template */
};
