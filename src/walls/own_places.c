#include "walls/own_places.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "walls/mounts.h"
#include "wire/launcher.h"
#include "wire/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define OWN_ADDRESS "\n127.0.1.1 "

enum { ID_LENGTH = BOX_ID_SIZE - 1 };

static int claim_directory(int root_fd, const char *name)
{
    int fd = dir_open(root_fd, name);
    if (fd >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP))
        return fd;
    if ((errno != ENOENT && unlinkat(root_fd, name, 0) < 0) || mkdirat(root_fd, name, 0755) < 0)
        return -1;
    return dir_open(root_fd, name);
}

int own_places_attach(int root_fd, int mount_fd, const char *name)
{
    AUTO_FD int place = claim_directory(root_fd, name);
    return place < 0 ? -1 : mount_attach(mount_fd, place, "");
}

static int open_directory(int root_fd, const char *name, uint64_t links)
{
    struct open_how how = {
        .flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV | links,
    };
    int fd = -1;
    /* A mount anywhere on the host can interrupt a look-up that passes "..". */
    for (int tries = 0; fd < 0 && tries < 100 && (tries == 0 || errno == EAGAIN); tries++)
        fd = (int)syscall(SYS_openat2, root_fd, name, &how, sizeof how);
    return fd;
}

/* Links are followed as the box would follow them, but not into another mount. */
static int open_etc(int root_fd)
{
    int fd = open_directory(root_fd, "etc", RESOLVE_NO_MAGICLINKS);
    return fd >= 0 ? fd : claim_directory(root_fd, "etc");
}

/* Leaves `out` empty unless it is a regular file that fits. */
static void read_plain_file(int dir_fd, const char *name, struct buf *out)
{
    AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat st;
    if (fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && (size_t)st.st_size <= out->max)
        fd_read_into(fd, out, (size_t)st.st_size);
}

static int put_file(int dir_fd, const char *name, mode_t mode, struct slice before,
                    struct slice content)
{
    if (slice_same(before, content))
        return 0;
    if (dir_remove_tree(dir_fd, name) < 0)
        return -1;
    AUTO_FD int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd < 0 ? -1 : fd_write_all(fd, content.ptr, content.len);
}

/* One id is as long as another, so this needs no room on the disk, and little time. */
static int update_file(int dir_fd, const char *name, mode_t mode, struct slice before,
                       struct slice content)
{
    AUTO_FD int fd = before.len == content.len
                         ? openat(dir_fd, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                         : -1;
    return fd < 0 ? put_file(dir_fd, name, mode, before, content)
                  : fd_write_all(fd, content.ptr, content.len);
}

/* A fork keeps the lines that its parent added. An image's own are from where it was built. */
static void compose_hosts(struct slice before, const char *id, struct buf *out)
{
    const uint8_t *found =
        before.len ? memmem(before.ptr, before.len, OWN_ADDRESS, strlen(OWN_ADDRESS)) : NULL;
    struct slice head, name;
    char old_id[BOX_ID_SIZE];
    if (found && slice_take(&before, (size_t)(found - before.ptr) + strlen(OWN_ADDRESS), &head) &&
        slice_take(&before, ID_LENGTH, &name) && slice_to_str(name, old_id, sizeof old_id) &&
        box_id_is_valid(old_id)) {
        buf_append(out, head.ptr, head.len);
        buf_append(out, id, ID_LENGTH);
        buf_append(out, before.ptr, before.len);
        return;
    }
    buf_printf(out, "127.0.0.1 localhost" OWN_ADDRESS "%s\n", id);
    buf_printf(out, "::1 localhost ip6-localhost ip6-loopback\n");
}

static int name_box(int etc_fd, const struct own_places *own, typeof(put_file) *put, struct err *e)
{
    if (etc_fd < 0)
        return err_file(e, "write the box's name in /etc");
    mode_t mode = own->poses_as_roots ? 0444 : 0644;
    AUTO_BUF struct buf old_name = {.max = KIB(1)};
    AUTO_BUF struct buf old_hosts = {.max = MIB(1)};
    AUTO_BUF struct buf hosts = {.max = MIB(1)};
    AUTO_FREE char *name = mem_format("%s\n", own->name);
    read_plain_file(etc_fd, "hostname", &old_name);
    read_plain_file(etc_fd, "hosts", &old_hosts);
    compose_hosts(buf_slice(&old_hosts), own->name, &hosts);
    if (put(etc_fd, "hostname", mode, buf_slice(&old_name), slice_str(name)) < 0 ||
        put(etc_fd, "hosts", mode, buf_slice(&old_hosts), buf_slice(&hosts)) < 0)
        return err_file(e, "write the box's name in /etc");
    return 0;
}

static int point_at_door(int etc_fd)
{
    AUTO_BUF struct buf before = {.max = KIB(1)};
    read_plain_file(etc_fd, "resolv.conf", &before);
    return put_file(etc_fd, "resolv.conf", 0644, buf_slice(&before), slice_str(OWN_RESOLVER));
}

/* One that exists is the box's own business. */
static int make_user_directory(int parent_fd, const char *name, uid_t user)
{
    if (mkdirat(parent_fd, name, 0755) < 0)
        return errno == EEXIST ? 0 : -1;
    struct timespec times[2];
    own_directory_mark(user, (struct timespec){.tv_sec = time(NULL)}, times);
    if (fchownat(parent_fd, name, user, user, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return utimensat(parent_fd, name, times, AT_SYMLINK_NOFOLLOW);
}

static int make_user_directories(int root_fd, uid_t user)
{
    static const char *const places[][2] = {{".", "workspace"}, {".", "out"}, {"home", "user"}};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FD int parent = open_directory(root_fd, places[i][0], RESOLVE_NO_SYMLINKS);
        if (parent < 0)
            continue;
        if (make_user_directory(parent, places[i][1], user) < 0)
            return -1;
    }
    return 0;
}

int own_places_rename(int root_fd, const struct own_places *own, struct err *e)
{
    AUTO_FD int etc_fd = open_etc(root_fd);
    return name_box(etc_fd, own, update_file, e);
}

int own_places_write(int root_fd, const struct own_places *own, struct err *e)
{
    if (own->is_host && make_user_directories(root_fd, own->user) < 0)
        return err_file(e, "make the user's directories");
    AUTO_FD int etc_fd = open_etc(root_fd);
    if (name_box(etc_fd, own, put_file, e) < 0)
        return -1;
    if (!own->is_host && point_at_door(etc_fd) < 0)
        return err_file(e, "write the box's /etc/resolv.conf");
    if (own->poses_as_roots && (fchmod(root_fd, 0555) < 0 || fchmod(etc_fd, 0555) < 0))
        return err_file(e, "finish the box's root");
    return 0;
}
