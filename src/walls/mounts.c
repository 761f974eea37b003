#include "walls/mounts.h"

#include "base/fd.h"
#include "base/mem.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* <sys/mount.h> has these, but clashes with <linux/mount.h> in some C libraries. */
enum { UNMOUNT_LAZILY = 2, WHOLE_TREE = 0x8000 };

int mount_stop_propagation(bool listen)
{
    return (int)syscall(SYS_mount, NULL, "/", NULL, MS_REC | (listen ? MS_SLAVE : MS_PRIVATE),
                        NULL);
}

int mount_new(const char *type, const char *target, unsigned long flags, const char *options)
{
    return (int)syscall(SYS_mount, type, target, type, flags | MS_NOSUID, options);
}

int mount_detached(const char *type, const char *options)
{
    AUTO_FD int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    AUTO_FREE char *copy = mem_strdup(options);
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        const char *name = strsep(&value, "=");
        if (syscall(SYS_fsconfig, context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, name,
                    value, 0) < 0)
            return -1;
    }
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_SAFE | MOUNT_ATTR_NOATIME);
}

int mount_clone(int dir_fd, const char *path, bool with_submounts)
{
    return (int)syscall(SYS_open_tree, dir_fd, path,
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH |
                            (with_submounts ? WHOLE_TREE : 0));
}

static int set_attributes(int mount_fd, struct mount_attr attributes)
{
    return (int)syscall(SYS_mount_setattr, mount_fd, "", AT_EMPTY_PATH | WHOLE_TREE, &attributes,
                        sizeof attributes);
}

int mount_restrict(int mount_fd, unsigned attributes)
{
    return set_attributes(mount_fd,
                          (struct mount_attr){.attr_set = attributes, .propagation = MS_PRIVATE});
}

int mount_map_ids(int mount_fd, int userns_fd)
{
    return set_attributes(mount_fd, (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP,
                                                        .userns_fd = (unsigned)userns_fd});
}

int mount_attach(int mount_fd, int dir_fd, const char *path)
{
    return (int)syscall(SYS_move_mount, mount_fd, "", dir_fd, path,
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int mount_bind(const char *source, const char *target, unsigned attributes)
{
    AUTO_FD int mount_fd = mount_clone(AT_FDCWD, source, true);
    if (mount_fd < 0 || mount_restrict(mount_fd, attributes) < 0)
        return -1;
    return mount_attach(mount_fd, AT_FDCWD, target);
}

int mount_detach(const char *path)
{
    return (int)syscall(SYS_umount2, path, UNMOUNT_LAZILY);
}

int mount_pivot_here(void)
{
    /* The old root ends up stacked on the new one, so it needs no directory of its own. */
    if (syscall(SYS_pivot_root, ".", ".") < 0 || mount_detach(".") < 0)
        return -1;
    return chdir("/");
}
