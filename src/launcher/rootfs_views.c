#include "launcher/rootfs_views.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "launcher/image.h"
#include "launcher/overlay.h"
#include "walls/mounts.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#define STAGE_BASE "base"
#define STAGE_CHANGED "changed"
#define STAGE_PLACES "places" /* mount points, which the skeleton may lack */

struct viewer {
    bool privileged;
    int skeleton_fd, tree_fd, layer_fd; /* or -1 */
    bool has_packages;
    struct rootfs_views *out;
};

/* Puts a directory on the stage and in a list of lower layers. -1 stands for none. */
static int add_lower(struct buf *lowers, int dir_fd, const char *part, const char *kind)
{
    AUTO_FREE char *name = mem_format("%s.%s", part, kind);
    if (dir_fd < 0)
        return 0;
    buf_printf(lowers, "%s:", name);
    return stage_show(dir_fd, name, -1);
}

/* A view in which something else has taken the place goes without, as the box does. */
static int show_in(const struct viewer *v, const char *view, const char *path, const char *lowers)
{
    AUTO_FD int top = dir_open(AT_FDCWD, view);
    AUTO_FD int place = *path ? overlay_open_dir(top, path) : fd_take(&top);
    if (place < 0)
        return *path ? 0 : -1;
    AUTO_FD int mount_fd = overlay_read_only(lowers, v->privileged);
    return mount_fd < 0 ? -1 : mount_attach(mount_fd, place, "");
}

/* `lowers` ends in a colon. */
static int show_both(const struct viewer *v, const char *path, const char *name, const char *lowers)
{
    AUTO_FREE char *base = mem_format("%s%s", lowers, *path ? STAGE_EMPTY : STAGE_PLACES);
    AUTO_BUF struct buf changed = {.max = KIB(1)};
    AUTO_FD int upper = v->layer_fd < 0 ? -1 : dir_open(v->layer_fd, name);
    if (add_lower(&changed, upper, name, "upper") < 0)
        return -1;
    bool is_whole = upper >= 0 && !*path && faccessat(v->layer_fd, LAYER_WHOLE, F_OK, 0) == 0;
    buf_printf(&changed, "%s", is_whole ? STAGE_PLACES : base);
    if (upper >= 0) {
        v->out->parts[v->out->part_count].path = path;
        v->out->parts[v->out->part_count++].upper_fd = fd_take(&upper);
    }
    if (show_in(v, STAGE_BASE, path, base) < 0)
        return -1;
    return show_in(v, STAGE_CHANGED, path, buf_str(&changed));
}

static int show_part(const struct viewer *v, const struct host_part *part)
{
    AUTO_BUF struct buf lowers = {.max = KIB(1)};
    AUTO_FD int trees = v->tree_fd < 0 ? -1 : overlay_open_dir(v->tree_fd, part->path);
    AUTO_FD int hosts = open(part->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (add_lower(&lowers, trees, part->name, "tree") < 0 || host_part_cover(part, &lowers) < 0 ||
        add_lower(&lowers, hosts, part->name, "host") < 0)
        return -1;
    return show_both(v, part->path + 1, part->name, buf_str(&lowers));
}

static bool uses_package_database(const struct viewer *v)
{
    const struct host_part *part = &PACKAGE_DATABASE;
    AUTO_FD int in_tree = v->tree_fd < 0 ? -1 : overlay_open_dir(v->tree_fd, part->path);
    AUTO_FD int in_layer = v->layer_fd < 0 ? -1 : dir_open(v->layer_fd, part->name);
    return in_tree >= 0 || in_layer >= 0;
}

static int show_all(const struct viewer *v)
{
    AUTO_FD int places = dir_make_path(
        AT_FDCWD, v->has_packages ? STAGE_PLACES "/var/lib/dpkg" : STAGE_PLACES, 0755);
    AUTO_BUF struct buf lowers = {.max = KIB(1)};
    if (places < 0 || mkdir(STAGE_EMPTY, 0755) < 0 || mkdir(STAGE_BASE, 0755) < 0 ||
        mkdir(STAGE_CHANGED, 0755) < 0 || add_lower(&lowers, v->tree_fd, LAYER_ROOT, "tree") < 0 ||
        add_lower(&lowers, v->skeleton_fd, LAYER_ROOT, "skeleton") < 0 ||
        show_both(v, "", LAYER_ROOT, buf_str(&lowers)) < 0)
        return -1;
    for (size_t i = 0; v->skeleton_fd >= 0 && i < IMAGE_HOST_DIR_COUNT; i++) {
        struct host_part part;
        int found = host_part_at(i, &part);
        if (found < 0 || (found && show_part(v, &part) < 0))
            return -1;
    }
    return v->has_packages ? show_part(v, &PACKAGE_DATABASE) : 0;
}

/* A descriptor from another mount namespace cannot be mounted, but the working directory moves with
 * us, and a mount that is attached nowhere can be attached anywhere. */
static int enter_stage(const struct host *host, int layer_fd)
{
    if ((layer_fd >= 0 && fchdir(layer_fd) < 0) || unshare(CLONE_NEWNS) < 0 ||
        mount_stop_propagation(false) < 0)
        return -1;
    AUTO_FD int copy = layer_fd < 0 ? -1 : mount_clone(AT_FDCWD, ".", false);
    if (chdir(host->home.path) < 0 || mount_new("tmpfs", HOME_STAGE, MS_NODEV, "mode=755") < 0)
        return -1;
    return layer_fd < 0 ? 0 : stage_attach(copy >= 0 ? copy : layer_fd, HOME_STAGE "/" STAGE_LAYER);
}

static int open_views(const struct viewer *v, const char *place)
{
    AUTO_FD int home = open(".", O_PATH | O_CLOEXEC);
    if (home < 0 || mkdir(place, 0755) < 0 || chdir(place) < 0 || show_all(v) < 0)
        return -1;
    v->out->base_fd = dir_open(AT_FDCWD, STAGE_BASE);
    v->out->changed_fd = dir_open(AT_FDCWD, STAGE_CHANGED);
    return v->out->base_fd < 0 || v->out->changed_fd < 0 ? -1 : fchdir(home);
}

int rootfs_views_open(const struct host *host, const struct record *record, int layer_fd,
                      struct rootfs_views *out, struct err *e)
{
    const struct launch_image *image = &record->image;
    bool on_host = image_is_on_host(image);
    struct image skeleton;
    if (on_host && image_prepare(host, &skeleton, e) < 0)
        return -1;
    if (enter_stage(host, layer_fd) < 0)
        return ids_explain_refusal(e, "mount the box's disk");
    AUTO_FD int tree_fd = *image->tree ? overlay_open_tree(image, e) : -1;
    if (*image->tree && tree_fd < 0)
        return -1;
    AUTO_FREE char *path = on_host ? mem_format("%s/" IMAGE_ROOT, skeleton.path) : NULL;
    AUTO_FD int skeleton_fd = on_host ? dir_open(AT_FDCWD, path) : -1;
    AUTO_FD int layer = layer_fd < 0 ? -1 : dir_open(AT_FDCWD, HOME_STAGE "/" STAGE_LAYER);
    if ((on_host && skeleton_fd < 0) || (layer_fd >= 0 && layer < 0))
        return err_sys(e, "open the box's files");
    bool is_vm = record->walls == WALLS_MICROVM;
    *out = (struct rootfs_views){.disk_layer_fd = is_vm ? fd_take(&layer) : -1};
    struct viewer box = {host->privileged, skeleton_fd, tree_fd, layer, .out = out};
    box.has_packages = on_host && (is_vm ? access(PACKAGE_DATABASE.path, R_OK) == 0
                                         : host->privileged && uses_package_database(&box));
    struct rootfs_views bare = {.base_fd = -1, .changed_fd = -1};
    struct viewer bare_host = {host->privileged, skeleton_fd, -1, -1, box.has_packages, &bare};
    if (open_views(&box, HOME_STAGE "/box") < 0 ||
        (on_host && open_views(&bare_host, HOME_STAGE "/host") < 0))
        return overlay_refuse(e);
    out->host_fd = bare.base_fd;
    fd_drop(&bare.changed_fd);
    return 0;
}
