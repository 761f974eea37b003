/* jail.h: the container that confines a sandbox, as wire/warden.h describes it. Like rootfs.h, the
 * building calls are for the new process, and work on the stage. */
#pragma once

#include "launcher/rootfs.h"

#define STAGE_JAIL "jail"

/* In a box's directory: JAIL_ORIGIN, and what WARDEN_SAVED_FD leads to. */
#define BOX_ORIGIN "origin"
#define BOX_SAVED "saved"

/* What differs between the jails of the two sandboxes. */
struct jail_kind {
    /* What the jail may use, given what the box may. */
    struct launch_limits (*limits)(const struct launch *launch);
    /* The warden's id in the box's user namespace, where that has more than one. */
    uid_t warden_id;
    /* Enters the stage and makes there what furnish() needs. */
    int (*lay_out)(const struct launch *launch, struct rootfs *out, struct err *e);
    /* Adds to STAGE_JAIL, which has the common parts. Returns -1 and sets errno on failure. */
    int (*furnish)(const struct launch *launch);
    /* The last step before the warden runs. */
    int (*give_up_rights)(const struct launch *launch, struct err *e);
};

extern const struct jail_kind JAIL_GVISOR, JAIL_MICROVM;

struct jail {
    struct rootfs rootfs;
    int saved_fd, proc_fd;
};

const struct jail_kind *jail_kind_of(const struct launch *launch);
/* The warden's id as the launcher sees it. */
uid_t jail_owner(const struct launch *launch);
/* Where the jail has the sandbox's program. The caller frees it. */
char *jail_program(const struct launch *launch);
/* Ends with the jail as the process's root. */
int jail_build(const struct launch *launch, struct jail *out, struct err *e);
/* Attaches a detached mount at a new file or directory, `path` in the jail. Sets errno. */
int jail_attach(int mount_fd, const char *path);
/* The same for one of the host's devices, by its name in /dev. */
int jail_add_device(const char *name);
uint64_t jail_vm_ram(const struct launch_limits *limits);
