#include "launcher/rootfs.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/copy.h"
#include "launcher/ids.h"
#include "launcher/mounts.h"
#include "wire/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define STAGE_IMAGE "image"
#define STAGE_EMPTY "empty"
#define DPKG_DIR "/var/lib/dpkg"

static int attach_on_stage(int mount_fd, const char *name)
{
    return mkdir(name, 0755) < 0 ? -1 : mount_attach(mount_fd, AT_FDCWD, name);
}

int rootfs_read_only_view(int mount_fd, const char *name)
{
    /* Without an upper layer, an overlay wants two lower ones. */
    AUTO_FREE char *options = mem_format("lowerdir=%s:" STAGE_EMPTY, name);
    if (attach_on_stage(mount_fd, name) < 0)
        return -1;
    AUTO_FD int view = mount_detached("overlay", options);
    return view < 0 || mount_restrict(view, MOUNT_READ_ONLY) < 0 ? -1 : fd_take(&view);
}

/* Puts the layer's directory `name` over the stage's directory `lower`, and shows it at target. */
static int mount_writable(const struct launch *launch, const char *lower, const char *name,
                          const char *target)
{
    AUTO_FREE char *upper = mem_format(STAGE_LAYER "/%s", name);
    AUTO_FREE char *work = mem_format(STAGE_LAYER "/%s.work", name);
    if (mkdir(upper, 0755) < 0 || mkdir(work, 0700) < 0)
        return -1;
    /* Without `volatile`, unmounting would wait for every other box's writes. */
    AUTO_FREE char *options =
        mem_format("lowerdir=%s,upperdir=%s,workdir=%s,volatile,%s", lower, upper, work,
                   launch->host->privileged ? "redirect_dir=on" : "userxattr");
    return mount_new("overlay", target, MS_NODEV, options);
}

/* Root's lower layers must show the box's ids, or it could change nothing in them. */
static int clone_as_lower(const struct launch *launch, int dir_fd, const char *path)
{
    AUTO_FD int fd = mount_clone(dir_fd, path, false);
    if (fd < 0 || (launch->host->privileged && mount_map_ids(fd, launch->userns_fd) < 0))
        return -1;
    return fd_take(&fd);
}

/* Where the kernel or the disk cannot do an overlay, the box gets a copy of the small skeleton. */
static int mount_skeleton(const struct launch *launch, int image_fd, struct err *e)
{
    AUTO_FD int lower = clone_as_lower(launch, image_fd, IMAGE_ROOT);
    bool has_lower = lower >= 0 && attach_on_stage(lower, STAGE_IMAGE) == 0;
    if (launch->spec.revive) {
        /* Read-only, since its disk may be full. */
        if (has_lower && mount_new("overlay", STAGE_ROOT, MS_NODEV | MS_RDONLY,
                                   "lowerdir=" STAGE_LAYER "/root:" STAGE_IMAGE) == 0)
            return 0;
    } else {
        if (has_lower && mount_writable(launch, STAGE_IMAGE, "root", STAGE_ROOT) == 0)
            return 0;
        struct copy_options whole = {.mode_mask = 01777};
        if (copy_entry(image_fd, IMAGE_ROOT, AT_FDCWD, STAGE_LAYER "/root", &whole) < 0)
            return err_file(e, "copy the image to the box's disk");
    }
    if (mount_bind(STAGE_LAYER "/root", STAGE_ROOT, MOUNT_SAFE) < 0)
        return ids_explain_refusal(e, "mount the box's root");
    return 0;
}

/* Returns 1 if the box can write to it, and 0 if not. */
static int mount_host_dir(const struct launch *launch, const char *path, struct err *e)
{
    const char *name = path + 1;
    AUTO_FREE char *target = mem_format(STAGE_ROOT "%s", path);
    if (launch->host->privileged && !launch->spec.revive) {
        AUTO_FD int lower = clone_as_lower(launch, AT_FDCWD, path);
        if (lower >= 0 && attach_on_stage(lower, name) == 0 &&
            mount_writable(launch, name, name, target) == 0)
            return 1;
    }
    AUTO_FREE char *view_name = mem_format("%s.view", name);
    AUTO_FD int plain = mount_clone(AT_FDCWD, path, false);
    AUTO_FD int view = plain < 0 ? -1 : rootfs_read_only_view(plain, view_name);
    if (view >= 0 ? mount_attach(view, AT_FDCWD, target) < 0
                  : mount_bind(path, target, MOUNT_READ_ONLY) < 0)
        return ids_explain_refusal(e, "mount the host's programs");
    return 0;
}

static int mount_host_dirs(const struct launch *launch, struct rootfs *out, struct err *e)
{
    out->writable_usr = true;
    for (size_t i = 0; i < IMAGE_HOST_DIR_COUNT; i++) {
        struct stat st;
        if (lstat(IMAGE_HOST_DIRS[i], &st) < 0 || !S_ISDIR(st.st_mode))
            continue;
        int writable = mount_host_dir(launch, IMAGE_HOST_DIRS[i], e);
        if (writable < 0)
            return -1;
        out->writable_usr = out->writable_usr && writable;
    }
    return 0;
}

/* apt must know what /usr holds, and dpkg's record of that is too large to copy. Without it, a box
 * is as good as any other but for apt. */
static void mount_package_database(const struct launch *launch)
{
    AUTO_FD int lower = clone_as_lower(launch, AT_FDCWD, DPKG_DIR);
    if (lower < 0 || attach_on_stage(lower, "dpkg") < 0 || mkdir(STAGE_ROOT DPKG_DIR, 0755) < 0 ||
        mount_writable(launch, "dpkg", "dpkg", STAGE_ROOT DPKG_DIR) < 0)
        return;
    /* It names the host's accounts, and dpkg stops at one that the box lacks. */
    file_create(AT_FDCWD, STAGE_ROOT DPKG_DIR "/statoverride", 0644, slice_str(""));
}

static int furnish(const struct launch *launch, struct err *e)
{
    static const char *const user_dirs[] = {STAGE_ROOT "/workspace", STAGE_ROOT "/out",
                                            STAGE_ROOT "/home/user"};
    uid_t user = launch->first_id + GUEST_UID;
    for (size_t i = 0; i < ARRAY_LEN(user_dirs); i++)
        if (mkdir(user_dirs[i], 0755) < 0 || chown(user_dirs[i], user, user) < 0)
            return err_sys(e, "make the user's directories");
    const char *id = launch->spec.id;
    AUTO_FREE char *hostname = mem_format("%s\n", id);
    AUTO_FREE char *hosts = mem_format("127.0.0.1 localhost\n127.0.1.1 %s\n"
                                       "::1 localhost ip6-localhost ip6-loopback\n",
                                       id);
    mode_t mode = launch->host->privileged ? 0644 : 0444;
    if (file_create(AT_FDCWD, STAGE_ROOT "/etc/hostname", mode, slice_str(hostname)) < 0 ||
        file_create(AT_FDCWD, STAGE_ROOT "/etc/hosts", mode, slice_str(hosts)) < 0)
        return err_sys(e, "name the box");
    for (size_t i = 0; i < launch->spec.grant_count; i++)
        if (grant_mount(launch, i, e) < 0)
            return -1;
    if (!launch->host->privileged &&
        (chmod(STAGE_ROOT, 0555) < 0 || chmod(STAGE_ROOT "/etc", 0555) < 0))
        return err_sys(e, "finish the box's root");
    return 0;
}

static int enter_stage(const struct launch *launch, struct err *e)
{
    if (mount_stop_propagation(false) < 0 ||
        mount_new("tmpfs", HOME_STAGE, MS_NODEV, "mode=755,size=16m") < 0)
        return ids_explain_refusal(e, "mount a file system in the box");
    AUTO_FD int layer = layer_mount(launch, e);
    if (layer < 0)
        return -1;
    if (chdir(HOME_STAGE) < 0 || mkdir(STAGE_ROOT, 0755) < 0 || mkdir(STAGE_EMPTY, 0755) < 0 ||
        attach_on_stage(layer, STAGE_LAYER) < 0)
        return err_sys(e, "lay out the box's file systems");
    return 0;
}

static int mount_runtime(int image_fd, struct err *e)
{
    AUTO_FD int runtime = mount_clone(image_fd, IMAGE_RUNTIME, false);
    if (runtime < 0 || mount_restrict(runtime, MOUNT_READ_ONLY) < 0 ||
        mount_attach(runtime, AT_FDCWD, STAGE_ROOT GUEST_RUNTIME_DIR) < 0)
        return err_sys(e, "mount the guest");
    return 0;
}

int rootfs_build(const struct launch *launch, struct rootfs *out, struct err *e)
{
    /* By name: a descriptor from before the clone belongs to the launcher's namespace. */
    AUTO_FD int image_fd = dir_open(AT_FDCWD, launch->image.path);
    if (image_fd < 0)
        return err_sys(e, "open the image");
    if (enter_stage(launch, e) < 0 || mount_skeleton(launch, image_fd, e) < 0 ||
        mount_host_dirs(launch, out, e) < 0 || mount_runtime(image_fd, e) < 0)
        return -1;
    if (launch->spec.root && out->writable_usr)
        mount_package_database(launch);
    out->meminfo_fd = kernel_dirs_mount(launch, e);
    if (out->meminfo_fd < 0 || (!launch->spec.revive && furnish(launch, e) < 0))
        return -1;
    if (chdir(STAGE_ROOT) < 0 || mount_pivot_here() < 0)
        return errno == EINVAL ? err_set(e, &ERR_UNSUPPORTED, "hutch cannot run in a chroot")
                               : ids_explain_refusal(e, "enter the box's root");
    return 0;
}
