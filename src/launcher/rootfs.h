/* rootfs.h: building a box's file tree, in its own mount namespace and before it loses its rights.
 *
 * The parts are laid out in a scratch file system, the stage, which is the working directory of
 * all these calls; the tree grows at STAGE_ROOT. Files are made under the id of the box's root, if
 * it has one. The image and the layer are hostile, so no path leads through STAGE_ROOT: each place
 * in it is opened by descriptor. */
#pragma once

#include "launcher/launch.h"
#include "launcher/overlay.h"

#define STAGE_ROOT "root"

struct rootfs {
    bool writable_usr;
    int meminfo_fd; /* writes the file that the box sees as /proc/meminfo; -1 for a sandbox */
};

/* Ends with the new tree as the process's root. */
int rootfs_build(const struct launch *launch, struct rootfs *out, struct err *e);
/* Its steps, for a jail. The second includes the first, and leaves a sandbox its own /dev, /proc
 * and /sys to mount. */
int rootfs_enter_stage(const struct launch *launch, struct err *e);
int rootfs_lay_out(const struct launch *launch, struct rootfs *out, struct err *e);
int rootfs_pivot(const char *place_on_stage, struct err *e);
/* A detached, read-only overlay of a detached mount, which is attached at `name` on the stage for
 * the purpose. Unlike a bind mount, it cuts sockets and FIFOs off from their other ends. */
int rootfs_read_only_view(int mount_fd, const char *name);

/* Puts a mount at /NAME in the box. A directory replaces whatever else has that name. Returns -1
 * and sets errno on failure. */
int rootfs_attach(int mount_fd, const char *name);

/* /dev, /proc and /sys. Returns the descriptor for rootfs.meminfo_fd. */
int kernel_dirs_mount(const struct launch *launch, struct err *e);
int grant_mount(const struct launch *launch, size_t index, struct err *e);
