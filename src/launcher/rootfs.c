#include "launcher/rootfs.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/copy.h"
#include "launcher/ids.h"
#include "walls/mounts.h"
#include "walls/own_places.h"
#include "wire/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/fsuid.h>
#include <unistd.h>

#define STAGE_SKELETON "skeleton"
#define STAGE_TREE "tree"
#define UPPER_ROOT STAGE_LAYER "/" LAYER_ROOT

struct build {
    const struct launch *launch;
    int image_fd; /* the skeleton and the runtime */
    int tree_fd;  /* or -1 */
};

int rootfs_read_only_view(int mount_fd, const char *name)
{
    AUTO_FREE char *options = mem_format("lowerdir=%s:" STAGE_EMPTY, name);
    if (stage_attach(mount_fd, name) < 0)
        return -1;
    AUTO_FD int view = mount_detached("overlay", options);
    return view < 0 || mount_restrict(view, MOUNT_READ_ONLY) < 0 ? -1 : fd_take(&view);
}

int rootfs_attach(int mount_fd, const char *name)
{
    AUTO_FD int root_fd = dir_open(AT_FDCWD, STAGE_ROOT);
    return root_fd < 0 ? -1 : own_places_attach(root_fd, mount_fd, name);
}

/* Root's lower layers must show the box's ids, or it could change nothing in them. */
static int show_lower(const struct launch *launch, int dir_fd, const char *name)
{
    return stage_show(dir_fd, name, launch->host->privileged ? launch->userns_fd : -1);
}

static int mount_writable(const struct launch *launch, const char *lowers, const char *name,
                          const char *target)
{
    return overlay_writable(lowers, name, target, launch->host->privileged,
                            launch->spec.persistent);
}

static bool layer_has_changes_in(const char *name)
{
    AUTO_FREE char *path = mem_format(STAGE_LAYER "/%s", name);
    AUTO_FD int fd = dir_open(AT_FDCWD, path);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    return listing && dir_next(listing);
}

static int overlay_root(const struct build *b)
{
    const struct launch *launch = b->launch;
    bool has_tree = b->tree_fd >= 0, has_skeleton = image_is_on_host(&launch->spec.image);
    AUTO_FD int skeleton = has_skeleton ? dir_open(b->image_fd, IMAGE_ROOT) : -1;
    if ((has_tree && show_lower(launch, b->tree_fd, STAGE_TREE) < 0) ||
        (has_skeleton && show_lower(launch, skeleton, STAGE_SKELETON) < 0))
        return -1;
    const char *lowers = !has_tree      ? STAGE_SKELETON
                         : has_skeleton ? STAGE_TREE ":" STAGE_SKELETON
                                        : STAGE_TREE;
    if (!launch->spec.revive)
        return mount_writable(launch, lowers, LAYER_ROOT, STAGE_ROOT);
    /* Read-only, since its disk may be full. */
    AUTO_FREE char *all = mem_format(UPPER_ROOT ":%s", lowers);
    AUTO_FD int view = overlay_read_only(all, launch->host->privileged);
    return view < 0 ? -1 : mount_attach(view, AT_FDCWD, STAGE_ROOT);
}

/* Where the kernel or the disk cannot do an overlay, a box gets a copy of the small skeleton. */
static int copy_skeleton(const struct build *b, struct err *e)
{
    int refusal = errno;
    if (b->tree_fd >= 0 || refusal == ENOSPC || refusal == EDQUOT ||
        layer_has_changes_in(LAYER_ROOT)) {
        errno = refusal;
        return overlay_refuse(e);
    }
    struct copy_options whole = {.mode_mask = 01777};
    if (copy_entry(b->image_fd, IMAGE_ROOT, AT_FDCWD, UPPER_ROOT, &whole) < 0 ||
        file_create(AT_FDCWD, STAGE_LAYER "/" LAYER_WHOLE, 0644, slice_str("")) < 0)
        return err_file(e, "copy the image to the box's disk");
    return 0;
}

static int mount_root(const struct build *b, struct err *e)
{
    if (access(STAGE_LAYER "/" LAYER_WHOLE, F_OK) < 0) {
        if (overlay_root(b) == 0)
            return 0;
        if (!b->launch->spec.revive && copy_skeleton(b, e) < 0)
            return -1;
    }
    AUTO_FD int whole = dir_open(AT_FDCWD, UPPER_ROOT);
    AUTO_FD int mount_fd = whole < 0 ? -1 : mount_clone(whole, "", false);
    if (mount_fd < 0 || mount_restrict(mount_fd, MOUNT_SAFE) < 0 ||
        mount_attach(mount_fd, AT_FDCWD, STAGE_ROOT) < 0)
        return ids_explain_refusal(e, "mount the box's root");
    return 0;
}

static int open_in_tree(const struct build *b, const struct host_part *part)
{
    return b->tree_fd < 0 ? -1 : overlay_open_dir(b->tree_fd, part->path);
}

/* Returns a mount of the host's directory, beneath the tree's changes to it (or -1 for none). */
static int overlay_part(const struct launch *launch, const struct host_part *part, int changes_fd,
                        bool writable)
{
    const char *use = writable ? "lower" : "view";
    AUTO_FREE char *hosts = mem_format("%s.host.%s", part->name, use);
    AUTO_FREE char *trees = mem_format("%s.tree.%s", part->name, use);
    AUTO_FD int host_fd = open(part->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (host_fd < 0 ||
        (writable ? show_lower(launch, host_fd, hosts) : stage_show(host_fd, hosts, -1)) < 0 ||
        (changes_fd >= 0 && show_lower(launch, changes_fd, trees) < 0))
        return -1;
    AUTO_BUF struct buf lowers = {.max = KIB(1)};
    if (changes_fd >= 0)
        buf_printf(&lowers, "%s:", trees);
    if (host_part_cover(part, &lowers) < 0)
        return -1;
    buf_printf(&lowers, "%s%s", hosts, writable ? "" : ":" STAGE_EMPTY);
    if (!writable)
        return overlay_read_only(buf_str(&lowers), launch->host->privileged);
    if (mkdir(part->name, 0755) < 0 ||
        mount_writable(launch, buf_str(&lowers), part->name, part->name) < 0)
        return -1;
    return open(part->name, O_PATH | O_CLOEXEC);
}

/* Returns 1 if the box can write to it, and 0 if not. */
static int mount_host_dir(const struct build *b, const struct host_part *part, struct err *e)
{
    const struct launch *launch = b->launch;
    AUTO_FD int changes = launch->spec.revive ? -1 : open_in_tree(b, part);
    bool writable = launch->host->privileged && !launch->spec.revive;
    AUTO_FD int mount_fd = overlay_part(launch, part, changes, writable);
    if (mount_fd < 0 && writable) {
        if (layer_has_changes_in(part->name))
            return overlay_refuse(e);
        writable = false;
        mount_fd = overlay_part(launch, part, changes, false);
    }
    if (mount_fd < 0 && changes >= 0)
        return overlay_refuse(e);
    if (mount_fd < 0) {
        mount_fd = mount_clone(AT_FDCWD, part->path, true);
        if (mount_fd >= 0 && mount_restrict(mount_fd, MOUNT_READ_ONLY) < 0)
            fd_drop(&mount_fd);
    }
    if (mount_fd < 0 || rootfs_attach(mount_fd, part->name) < 0)
        return ids_explain_refusal(e, "mount the host's programs");
    return writable;
}

/* apt must know what /usr holds, and dpkg's record of that is too large to copy. Without it, a box
 * is as good as any other but for apt. */
static void mount_package_database(const struct build *b)
{
    const struct host_part *part = &PACKAGE_DATABASE;
    AUTO_FD int changes = open_in_tree(b, part);
    if (!b->launch->spec.root && changes < 0 && !layer_has_changes_in(part->name))
        return;
    AUTO_FD int mount_fd = overlay_part(b->launch, part, changes, true);
    AUTO_FD int place =
        mount_fd < 0 ? -1 : dir_make_path(AT_FDCWD, STAGE_ROOT "/var/lib/dpkg", 0755);
    if (place >= 0)
        mount_attach(mount_fd, place, "");
}

static int mount_host_dirs(const struct build *b, struct rootfs *out, struct err *e)
{
    out->writable_usr = true;
    if (!image_is_on_host(&b->launch->spec.image))
        return 0;
    for (size_t i = 0; i < IMAGE_HOST_DIR_COUNT; i++) {
        struct host_part part;
        int found = host_part_at(i, &part);
        if (found < 0)
            return err_sys(e, "look at the host's %s", part.path);
        int writable = found ? mount_host_dir(b, &part, e) : 1;
        if (writable < 0)
            return -1;
        out->writable_usr = out->writable_usr && writable;
    }
    if (out->writable_usr)
        mount_package_database(b);
    return 0;
}

int rootfs_enter_stage(const struct launch *launch, struct err *e)
{
    if (mount_stop_propagation(false) < 0 ||
        mount_new("tmpfs", HOME_STAGE, MS_NODEV, "mode=755,size=16m") < 0)
        return ids_explain_refusal(e, "mount a file system in the box");
    AUTO_FD int layer = layer_mount(launch, e);
    if (layer < 0)
        return -1;
    if (chdir(HOME_STAGE) < 0 || mkdir(STAGE_ROOT, 0755) < 0 || mkdir(STAGE_EMPTY, 0755) < 0 ||
        stage_attach(layer, STAGE_LAYER) < 0)
        return err_sys(e, "lay out the box's file systems");
    return 0;
}

static int mount_runtime(int image_fd, struct err *e)
{
    AUTO_FD int runtime = mount_clone(image_fd, IMAGE_RUNTIME, false);
    if (runtime < 0 || mount_restrict(runtime, MOUNT_READ_ONLY) < 0 ||
        rootfs_attach(runtime, &GUEST_RUNTIME_DIR[1]) < 0)
        return err_sys(e, "mount the guest");
    return 0;
}

static int write_own_files(const struct launch *launch, struct err *e)
{
    bool is_host = image_is_on_host(&launch->spec.image);
    const struct own_places own = {launch->spec.id, is_host, launch->first_id + GUEST_UID,
                                   is_host && launch->ids == IDS_SINGLE};
    AUTO_FD int root_fd = dir_open(AT_FDCWD, STAGE_ROOT);
    return root_fd < 0 ? err_sys(e, "open the box's root") : own_places_write(root_fd, &own, e);
}

/* With subordinate ids, we are the box's root for its own tree, and the caller for the host's. */
static void act_as(const struct launch *launch, uid_t id)
{
    if (launch->ids != IDS_SUBORDINATE)
        return;
    setfsgid(id);
    setfsuid(id);
}

int rootfs_lay_out(const struct launch *launch, struct rootfs *out, struct err *e)
{
    /* By name: a descriptor from before the clone belongs to the launcher's namespace. */
    AUTO_FD int image_fd = dir_open(AT_FDCWD, launch->image.path);
    if (image_fd < 0)
        return err_sys(e, "open the image");
    AUTO_FD int tree_fd = *launch->spec.image.tree ? overlay_open_tree(&launch->spec.image, e) : -1;
    if ((*launch->spec.image.tree && tree_fd < 0) || rootfs_enter_stage(launch, e) < 0)
        return -1;
    const struct build b = {launch, image_fd, tree_fd};
    act_as(launch, 0);
    if (mount_root(&b, e) < 0 || mount_host_dirs(&b, out, e) < 0 || mount_runtime(image_fd, e) < 0)
        return -1;
    bool shares_kernel = launch->spec.walls == WALLS_NAMESPACES;
    out->meminfo_fd = shares_kernel ? kernel_dirs_mount(launch, e) : -1;
    if ((shares_kernel && out->meminfo_fd < 0) ||
        (!launch->spec.revive && write_own_files(launch, e) < 0))
        return -1;
    act_as(launch, GUEST_UID);
    for (size_t i = 0; !launch->spec.revive && i < launch->spec.grant_count; i++)
        if (grant_mount(launch, i, e) < 0)
            return -1;
    return 0;
}

int rootfs_pivot(const char *place_on_stage, struct err *e)
{
    if (chdir(place_on_stage) < 0 || mount_pivot_here() < 0)
        return errno == EINVAL ? err_set(e, &ERR_UNSUPPORTED, "hutch cannot run in a chroot")
                               : ids_explain_refusal(e, "enter the box's root");
    return 0;
}

int rootfs_build(const struct launch *launch, struct rootfs *out, struct err *e)
{
    return rootfs_lay_out(launch, out, e) < 0 ? -1 : rootfs_pivot(STAGE_ROOT, e);
}
