/* Putting what the owner granted in its place in the box. */
#include "launcher/rootfs.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/copy.h"
#include "walls/grant_place.h"
#include "walls/mounts.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

#define STAGE_SCRATCH STAGE_LAYER "/scratch"

enum { MAX_CHECKED_DEPTH = 200 };

/* The last resort for an input: it then takes room on the box's disk. */
static int view_by_copy(const struct launch *launch, const struct grant *grant, int source,
                        const char *name, struct err *e)
{
    AUTO_FREE char *place = mem_format("%s.source", name);
    AUTO_FREE char *copy = mem_format(STAGE_LAYER "/%s", name);
    if ((S_ISDIR(grant->st.st_mode) ? mkdir(place, 0700) : mknod(place, S_IFREG, 0)) < 0 ||
        mount_attach(source, AT_FDCWD, place) < 0)
        return err_sys(e, "mount %s", grant->path);
    int maker = setfsuid(launch->first_id + GUEST_UID);
    int copied =
        copy_entry(AT_FDCWD, place, AT_FDCWD, copy, &(struct copy_options){.mode_mask = 0777});
    setfsuid((uid_t)maker);
    if (copied < 0)
        return err_file(e, "%s has to be copied into the box, and that failed", grant->path);
    int view = mount_clone(AT_FDCWD, copy, false);
    return view < 0 ? err_sys(e, "mount the copy of %s", grant->path) : view;
}

static int view_of_input(const struct launch *launch, const struct grant *grant, int *source,
                         const char *name, struct err *e)
{
    bool readable_as_it_is = grant->id_mapped || !launch->host->privileged;
    if (!readable_as_it_is)
        return view_by_copy(launch, grant, *source, name, e);
    if (S_ISREG(grant->st.st_mode))
        return fd_take(source);
    int view = rootfs_read_only_view(*source, name);
    if (view >= 0)
        return view;
    AUTO_FD int again = mount_clone(AT_FDCWD, name, true);
    return view_by_copy(launch, grant, again, name, e);
}

/* A layer of whiteouts. Unlike a mount over each name, it also hides what the host adds later. */
static int make_mask(const struct launch *launch, const struct grant *grant, const char *name)
{
    AUTO_FD int mask = dir_make_path(AT_FDCWD, name, 0755);
    struct slice rest = buf_slice(&grant->hidden);
    for (struct slice hidden; mask >= 0 && msg_next(&rest, LF_HIDDEN, &hidden);) {
        AUTO_FREE char *path = slice_dup(hidden);
        errno = EINVAL;
        if (!path)
            return -1;
        const char *slash = strrchr(path, '/');
        AUTO_FD int parent = grant_place_make_way(mask, slice_of(path, slash ? slash - path : 0),
                                                  launch->first_id + GUEST_UID);
        if (parent < 0 ||
            (mknodat(parent, slash ? slash + 1 : path, S_IFCHR, 0) < 0 && errno != EEXIST))
            return -1;
    }
    return mask < 0 ? -1 : 0;
}

static int mount_over(const struct launch *launch, const char *lower, const char *target)
{
    AUTO_FREE char *options =
        mem_format("%s,%s%s", lower, launch->spec.persistent ? "" : "volatile,",
                   overlay_options(launch->host->privileged));
    return grant_place_overlay(STAGE_SCRATCH, target, options, launch->first_id + GUEST_UID);
}

/* Writable where the layer can be an overlay's upper directory, and otherwise read-only. */
static int view_of_scratch(const struct launch *launch, size_t index, int source, const char *name,
                           struct err *e)
{
    const struct grant *grant = &launch->grants[index];
    AUTO_FREE char *mask = mem_format("%s.mask", name);
    if (make_mask(launch, grant, mask) < 0)
        return err_sys(e, "hide the credentials in %s", grant->path);
    if (mkdir(name, 0755) < 0 || mount_restrict(source, MOUNT_READ_ONLY) < 0 ||
        mount_attach(source, AT_FDCWD, name) < 0)
        return err_sys(e, "mount %s", grant->path);
    AUTO_FREE char *lower = mem_format("lowerdir=%s:%s", mask, name);
    int view = mount_over(launch, lower, launch->spec.grants[index].target);
    if (view < 0)
        view = mount_detached("overlay", lower);
    if (view >= 0)
        return view;
    err_set(e, &ERR_UNSUPPORTED, "no overlay can be put on the toolchain %s: %m", grant->path);
    return err_remedy(e, "It must have no mount beneath it, and root needs Linux 5.19. Otherwise "
                         "use --mount SRC:DST, which hides nothing.");
}

static int make_mount_point(const struct launch *launch, const struct grant *grant,
                            const char *target)
{
    enum grant_shape shape = grant->scratch               ? GRANT_SCRATCH
                             : S_ISDIR(grant->st.st_mode) ? GRANT_DIRECTORY
                                                          : GRANT_FILE;
    AUTO_FD int root = dir_open(AT_FDCWD, STAGE_ROOT);
    return root < 0 ? -1 : grant_place_make(root, target, shape, launch->first_id + GUEST_UID);
}

/* The kernel clears a setuid bit when a file is written, but not when that is done through a
 * mapping; so a box could put its own code in such a program. */
// NOLINTNEXTLINE(misc-no-recursion): depth_left bounds it
static int refuse_setuid_files(int dir_fd, const char *name, int depth_left, struct err *e)
{
    struct stat st;
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return 0;
    if (S_ISREG(st.st_mode) &&
        ((st.st_mode & S_ISUID) || (st.st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP)))
        return err_set(e, &ERR_FORBIDDEN, "it holds the setuid or setgid program '%s'", name);
    if (!S_ISDIR(st.st_mode))
        return 0;
    if (depth_left == 0)
        return err_set(e, &ERR_FORBIDDEN, "it is too deep to be checked for setuid programs");
    AUTO_FD int fd = dir_open(dir_fd, *name ? name : ".");
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    for (const char *child; listing && (child = dir_next(listing));)
        if (refuse_setuid_files(fd, child, depth_left - 1, e) < 0)
            return -1;
    return 0;
}

int grant_mount(const struct launch *launch, size_t index, struct err *e)
{
    const struct launch_grant *wanted = &launch->spec.grants[index];
    const struct grant *grant = &launch->grants[index];
    if (wanted->writable && launch->host->privileged && !grant->id_mapped) {
        err_set(e, &ERR_UNSUPPORTED,
                "%s is on a file system that cannot map ids, so what the box wrote there would "
                "not be yours",
                grant->path);
        return err_remedy(e, "Use --in and --out, or a directory on ext4, XFS or btrfs.");
    }
    /* A user may not part a mount from those beneath it. */
    AUTO_FD int source = launch->host->privileged ? fcntl(grant->mount_fd, F_DUPFD_CLOEXEC, 0)
                                                  : grant_clone_by_path(grant, true, e);
    if (source < 0)
        return launch->host->privileged ? err_sys(e, "mount %s", grant->path) : -1;
    if (wanted->writable && refuse_setuid_files(source, "", MAX_CHECKED_DEPTH, e) < 0) {
        err_set(e, e->kind, "%s cannot be mounted writable: %s", grant->path, e->cause);
        return err_remedy(e, "Mount it read-only, or clear the bits with `chmod -s`.");
    }
    AUTO_FREE char *name = mem_format("grant%zu", index);
    AUTO_FD int view = grant->scratch ? view_of_scratch(launch, index, source, name, e)
                       : wanted->live ? fd_take(&source)
                                      : view_of_input(launch, grant, &source, name, e);
    if (view < 0)
        return -1;
    AUTO_FD int place = make_mount_point(launch, grant, wanted->target);
    unsigned rights = wanted->writable || grant->scratch ? MOUNT_SAFE : MOUNT_READ_ONLY;
    if (place < 0 || mount_restrict(view, rights) < 0 || mount_attach(view, place, "") < 0) {
        err_set(e, &ERR_INVALID, "cannot mount %s at %s: %m", grant->path, wanted->target);
        return err_remedy(e, "Choose a place in the box with no link on the way, such as /mnt/x.");
    }
    return 0;
}
