/* mounts.h: the kernel's mount calls, which older C libraries do not wrap.
 * Failures return -1 and set errno. */
#pragma once

#include <linux/mount.h>
#include <stdbool.h>

enum {
    MOUNT_SAFE = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    MOUNT_READ_ONLY = MOUNT_SAFE | MOUNT_ATTR_RDONLY,
};

/* Keeps this namespace's mounts from reaching the host; with `listen`, the host's still arrive. */
int mount_stop_propagation(bool listen);
/* Mounts a new file system. It is always nosuid; flags are MS_*. */
int mount_new(const char *type, const char *target, unsigned long flags, const char *options);
/* A detached mount of a new file system. Options are "name" or "name=value", with commas between.
 */
int mount_detached(const char *type, const char *options);
/* A detached copy of the mount of path, or of dir_fd itself if path is empty. */
int mount_clone(int dir_fd, const char *path, bool with_submounts);
/* Adds MOUNT_ATTR_* to a mount and those beneath it, and cuts them off from their peers. */
int mount_restrict(int mount_fd, unsigned attributes);
/* Shows a detached mount's owners as the user namespace maps them. */
int mount_map_ids(int mount_fd, int userns_fd);
/* Attaches a detached mount at path, or on dir_fd itself if path is empty. */
int mount_attach(int mount_fd, int dir_fd, const char *path);
/* Clones with submounts, restricts and attaches. */
int mount_bind(const char *source, const char *target, unsigned attributes);
/* Makes the working directory the root, and lets go of the old one. */
int mount_pivot_here(void);
int mount_detach(const char *path);
