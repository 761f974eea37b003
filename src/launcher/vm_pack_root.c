/* The file tree that the packer is shut into. */
#include "launcher/vm_pack.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "walls/mounts.h"
#include "wire/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Follows no link, since one source may lie within another. */
static int place(int mount_fd, int root_fd, const char *path)
{
    AUTO_FREE char *parent = mem_format("/%s", path);
    char *name = strrchr(parent, '/');
    *name++ = '\0';
    struct stat st;
    AUTO_FD int parent_fd = dir_make_path(root_fd, parent, 0755);
    if (parent_fd < 0 || fstat(mount_fd, &st) < 0)
        return -1;
    if ((S_ISDIR(st.st_mode) ? mkdirat(parent_fd, name, 0755)
                             : mknodat(parent_fd, name, S_IFREG | 0644, 0)) < 0 &&
        errno != EEXIST)
        return -1;
    AUTO_FD int spot = openat(parent_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return spot < 0 ? -1 : mount_attach(mount_fd, spot, "");
}

static int show_programs(int root_fd)
{
    for (size_t i = 0; i <= IMAGE_HOST_DIR_COUNT; i++) {
        const char *path = i < IMAGE_HOST_DIR_COUNT ? IMAGE_HOST_DIRS[i] : "/etc/ld.so.cache";
        AUTO_FD int fd = mount_clone(AT_FDCWD, path, true);
        if (fd < 0 && errno == ENOENT)
            continue;
        if (fd < 0 || mount_restrict(fd, MOUNT_READ_ONLY) < 0 || place(fd, root_fd, path) < 0)
            return -1;
    }
    return 0;
}

/* A user may not part a mount from those beneath it, so the list leaves those out. */
static int clone_source(const struct pack *pack, const struct pack_source *source, struct err *e)
{
    bool privileged = pack->host->privileged;
    if (source->grant && !privileged)
        return grant_clone_by_path(source->grant, true, e);
    int fd = source->grant ? fcntl(source->grant->mount_fd, F_DUPFD_CLOEXEC, 0)
                           : mount_clone(AT_FDCWD, source->path, !privileged);
    return fd < 0 ? err_sys(e, "mount %s", pack->what) : fd;
}

static int check_tree_owner(int tree_fd, struct err *e)
{
    struct stat st;
    if (fstat(tree_fd, &st) == 0 && (st.st_uid == 0 || st.st_uid == GUEST_UID))
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "your subordinate ids have changed since the image was unpacked");
    return err_remedy(e, "Put the old range back in /etc/subuid, or use a new HUTCH_HOME.");
}

static int show_source(const struct pack *pack, const struct pack_source *source, int root_fd,
                       struct err *e)
{
    AUTO_FD int fd = clone_source(pack, source, e);
    if (fd < 0 || (pack->kind == PACK_TREE && check_tree_owner(fd, e) < 0))
        return -1;
    AUTO_FREE char *path = mem_format(PACK_SOURCES "%s", source->place);
    if (mount_restrict(fd, MOUNT_READ_ONLY | MOUNT_ATTR_NOEXEC) == 0 &&
        place(fd, root_fd, path) == 0)
        return fd_take(&fd);
    if (!source->grant)
        return err_sys(e, "mount %s", pack->what);
    err_set(e, &ERR_INVALID, "cannot mount %s at %s: %m", source->grant->path, source->place);
    return err_remedy(e, "Choose a place in the box with no link on the way, such as /mnt/x.");
}

/* So that the same files make the same disk, in any installation. */
static void clear_times_above(int root_fd, const char *place)
{
    AUTO_FREE char *path = mem_format(PACK_SOURCES "%s", place);
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        utimensat(root_fd, path, (const struct timespec[2]){0}, 0);
    }
}

int vm_pack_enter_root(const struct pack *pack, int *source_fds, struct err *e)
{
    umask(022);
    AUTO_FD int root_fd =
        mount_stop_propagation(false) < 0 ? -1 : mount_detached("tmpfs", "mode=755,size=1m");
    if (root_fd < 0 || mount_attach(root_fd, AT_FDCWD, HOME_STAGE) < 0)
        return ids_explain_refusal(e, "mount a file system for mksquashfs");
    for (size_t i = 0; i < pack->count; i++)
        if ((source_fds[i] = show_source(pack, &pack->sources[i], root_fd, e)) < 0)
            return -1;
    for (size_t i = 0; pack->kind == PACK_HOST && i < pack->count; i++)
        clear_times_above(root_fd, pack->sources[i].place);
    /* mksquashfs opens its output by name, and the only one that it has is in /proc. */
    if (show_programs(root_fd) < 0 || fchdir(root_fd) < 0 || mkdir("proc", 0755) < 0 ||
        mount_new("proc", "proc", MS_NODEV | MS_NOEXEC, "subset=pid") < 0 ||
        mount_new(NULL, ".", MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NODEV, NULL) < 0 ||
        mount_pivot_here() < 0 || chdir(PACK_SOURCES) < 0)
        return ids_explain_refusal(e, "shut mksquashfs in");
    return 0;
}
