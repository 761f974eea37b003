#include "launcher/overlay.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/image.h"
#include "walls/mounts.h"
#include "wire/image.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

const struct host_part PACKAGE_DATABASE = {"/var/lib/dpkg", "dpkg"};

int host_part_at(size_t index, struct host_part *out)
{
    struct stat st;
    *out = (struct host_part){IMAGE_HOST_DIRS[index], IMAGE_HOST_DIRS[index] + 1};
    if (lstat(out->path, &st) < 0)
        return errno == ENOENT ? 0 : -1;
    return S_ISDIR(st.st_mode);
}

int host_part_cover(const struct host_part *part, struct buf *lowers)
{
    if (part != &PACKAGE_DATABASE)
        return 0;
    buf_printf(lowers, "dpkg.cover:");
    /* It names the host's accounts, and dpkg stops at one that the box lacks. */
    if (mkdir("dpkg.cover", 0755) < 0)
        return -1;
    return file_create(AT_FDCWD, "dpkg.cover/statoverride", 0644, slice_str(""));
}

int stage_attach(int mount_fd, const char *name)
{
    return mkdir(name, 0755) < 0 ? -1 : mount_attach(mount_fd, AT_FDCWD, name);
}

int stage_show(int dir_fd, const char *name, int userns_fd)
{
    AUTO_FD int copy = mount_clone(dir_fd, "", false);
    if (copy < 0 || (userns_fd >= 0 && mount_map_ids(copy, userns_fd) < 0))
        return -1;
    return stage_attach(copy, name);
}

int overlay_open_dir(int root_fd, const char *path)
{
    struct open_how how = {
        .flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV,
    };
    return (int)syscall(SYS_openat2, root_fd, path + (path[0] == '/'), &how, sizeof how);
}

int overlay_open_tree(const struct launch_image *image, struct err *e)
{
    AUTO_FD int store = open(HOME_STORE, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *path = mem_format("trees/%s", image->tree);
    int fd = store < 0 ? -1 : overlay_open_dir(store, path);
    if (fd >= 0)
        return fd;
    err_set(e, &ERR_NO_IMAGE, "cannot open the image's files in " HOME_STORE "/%s: %m", path);
    return err_remedy(e, "Remove the image with `hutch image rm`, and get it again.");
}

const char *overlay_options(bool privileged)
{
    return privileged ? "index=off,metacopy=off,redirect_dir=on"
                      : "index=off,metacopy=off,userxattr";
}

int overlay_read_only(const char *lowers, bool privileged)
{
    AUTO_FREE char *options = mem_format("lowerdir=%s,%s", lowers, overlay_options(privileged));
    AUTO_FD int fd = mount_detached("overlay", options);
    return fd < 0 || mount_restrict(fd, MOUNT_READ_ONLY) < 0 ? -1 : fd_take(&fd);
}

static int make_directories(const char *name, const char *work)
{
    AUTO_FD int layer = dir_open(AT_FDCWD, STAGE_LAYER);
    if (layer < 0 || (mkdirat(layer, name, 0755) < 0 && errno != EEXIST))
        return -1;
    AUTO_FD int upper = dir_open(layer, name);
    /* The kernel refuses a work directory that a volatile overlay has used. */
    return upper < 0 || dir_remove_tree(layer, work) < 0 ? -1 : mkdirat(layer, work, 0700);
}

int overlay_writable(const char *lowers, const char *name, const char *target, bool privileged,
                     bool durable)
{
    AUTO_FREE char *work = mem_format("%s.work", name);
    /* Without `volatile`, unmounting waits for every other box's writes. */
    AUTO_FREE char *options =
        mem_format("lowerdir=%s,upperdir=" STAGE_LAYER "/%s,workdir=" STAGE_LAYER "/%s,%s%s",
                   lowers, name, work, overlay_options(privileged), durable ? "" : ",volatile");
    struct statvfs mounted;
    if (make_directories(name, work) < 0 || mount_new("overlay", target, MS_NODEV, options) < 0 ||
        statvfs(target, &mounted) < 0)
        return -1;
    /* This is how the kernel says that it found no room in the work directory. */
    errno = ENOSPC;
    return mounted.f_flag & ST_RDONLY ? -1 : 0;
}

int overlay_refuse(struct err *e)
{
    if (errno == ENOSPC || errno == EDQUOT)
        return err_file(e, "mount the box's files");
    err_set(e, &ERR_UNSUPPORTED,
            "an image or a snapshot needs an overlay, which this host cannot mount here: %m");
    return err_remedy(e, "Keep HUTCH_HOME on ext4, XFS or btrfs, not on NFS or another overlay. As "
                         "root, this also needs Linux 5.19 or later.");
}
