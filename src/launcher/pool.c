#include "launcher/pool.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/loop_device.h"
#include "launcher/tool.h"
#include "walls/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/btrfs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#define POOL_FILE "pool.img"
#define POOL_DRAFT "pool.new"
#define POOL_MOUNT "pool"

enum { ENABLE_SIMPLE_QUOTAS = 4 }; /* newer than some kernel headers */

static const uint64_t HOST_RESERVE = MIB(512);
static const uint64_t SMALLEST_POOL = GIB(1);

bool pool_exists(void)
{
    return access(POOL_FILE, F_OK) == 0;
}

/* Classic quotas are no substitute: they make a snapshot take seconds. */
static bool kernel_has_simple_quotas(void)
{
    struct utsname system;
    if (uname(&system) < 0)
        return false;
    char *rest = NULL;
    unsigned long major = strtoul(system.release, &rest, 10);
    return major > 6 || (major == 6 && *rest && strtoul(rest + 1, NULL, 10) >= 7);
}

/* The most that the pool could hold without filling the host's disk. */
static uint64_t room_on_host(const struct statvfs *disk, uint64_t taken_by_pool)
{
    uint64_t room = (uint64_t)disk->f_bavail * disk->f_frsize + taken_by_pool;
    return room > HOST_RESERVE ? room - HOST_RESERVE : 0;
}

static uint64_t comfortable_size(uint64_t room)
{
    return room / 8 * 7 / MIB(1) * MIB(1);
}

static int sync_home(void)
{
    AUTO_FD int home = dir_open(AT_FDCWD, ".");
    return home < 0 ? -1 : fsync(home);
}

static int make_file(struct err *e)
{
    struct statvfs disk;
    if (statvfs(".", &disk) < 0)
        return err_sys(e, "look at the disk that holds HUTCH_HOME");
    uint64_t size = comfortable_size(room_on_host(&disk, 0));
    if (size < SMALLEST_POOL)
        return err_set(e, &ERR_UNSUPPORTED, "the disk that holds HUTCH_HOME is nearly full");
    /* The file is as long as the whole disk, so that the pool can grow in place. */
    uint64_t length = min_u64((uint64_t)disk.f_blocks * disk.f_frsize, GIB(8192));
    AUTO_FREE char *bytes = mem_format("%" PRIu64, min_u64(size, length));
    const char *const mkfs[] = {"mkfs.btrfs", "-q", "-K",  "-m",       "single", "-d",
                                "single",     "-b", bytes, POOL_DRAFT, NULL};
    int status = 0;
    if (file_create(AT_FDCWD, POOL_DRAFT, 0600, slice_str("")) < 0 ||
        truncate(POOL_DRAFT, (off_t)length) < 0)
        status = err_sys(e, "make " POOL_DRAFT);
    else if (tool_run(mkfs, NULL, e) < 0)
        status = err_remedy(e, "Install btrfs-progs.");
    else if (rename(POOL_DRAFT, POOL_FILE) < 0 || sync_home() < 0)
        status = err_sys(e, "make " POOL_FILE);
    if (status < 0)
        unlink(POOL_DRAFT);
    return status;
}

int pool_open_counters(int fd)
{
    struct btrfs_ioctl_fs_info_args info = {0};
    if (ioctl(fd, BTRFS_IOC_FS_INFO, &info) < 0)
        return -1;
    AUTO_BUF struct buf path = {.max = 200};
    buf_printf(&path, "/sys/fs/btrfs/");
    for (size_t i = 0; i < sizeof info.fsid; i++)
        buf_printf(&path, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", info.fsid[i]);
    return dir_open(AT_FDCWD, buf_str(&path));
}

static int mount_file(struct pool *pool, bool may_be_in_use, struct err *e)
{
    AUTO_FD int mount_fd = loop_device_mount(POOL_FILE, "btrfs", "discard=sync", may_be_in_use, e);
    if (mount_fd < 0 && may_be_in_use && errno == EINVAL)
        return err_remedy(e, "If its disk has been full, it is read-only until its boxes have "
                             "ended. Free some space, run `hutch stop ID` for each of them, which "
                             "keeps only a persistent box's files, and then `hutch daemon stop`.");
    if (mount_fd < 0)
        return -1;
    if ((mkdir(POOL_MOUNT, 0700) < 0 && errno != EEXIST) ||
        mount_attach(mount_fd, AT_FDCWD, POOL_MOUNT) < 0)
        return err_sys(e, "mount the storage pool");
    AUTO_FD int top = dir_open(AT_FDCWD, POOL_MOUNT);
    struct btrfs_ioctl_quota_ctl_args quotas = {.cmd = ENABLE_SIMPLE_QUOTAS};
    if (top < 0 || ioctl(top, BTRFS_IOC_QUOTA_CTL, &quotas) < 0)
        return err_set(e, &ERR_UNSUPPORTED, "cannot turn on btrfs's simple quotas: %m");
    pool->counters_fd = pool_open_counters(top);
    pool->fd = fd_take(&top);
    return 0;
}

int pool_open(struct pool *pool, struct err *e)
{
    if (!kernel_has_simple_quotas())
        return err_set(e, &ERR_UNSUPPORTED, "the storage pool needs Linux 6.7 or later");
    bool existed = pool_exists();
    if (!existed && make_file(e) < 0)
        return -1;
    if (mount_file(pool, existed, e) == 0)
        return 0;
    if (!existed)
        pool_remove(pool);
    return -1;
}

void pool_remove(struct pool *pool)
{
    unlink(POOL_FILE);
    fd_drop(&pool->counters_fd);
    fd_drop(&pool->fd);
    mount_detach(POOL_MOUNT);
    rmdir(POOL_MOUNT);
}

static int call_with_name(int dir_fd, unsigned long request, const char *name)
{
    struct btrfs_ioctl_vol_args volume = {0};
    snprintf(volume.name, sizeof volume.name, "%s", name);
    return ioctl(dir_fd, request, &volume);
}

int pool_add_volume(int dir_fd, const char *name)
{
    return call_with_name(dir_fd, BTRFS_IOC_SUBVOL_CREATE, name);
}

int pool_clone_volume(int volume_fd, int dir_fd, const char *name, bool read_only)
{
    AUTO_FD int top = dir_open(volume_fd, ".");
    struct btrfs_ioctl_vol_args_v2 clone = {.fd = top,
                                            .flags = read_only ? BTRFS_SUBVOL_RDONLY : 0};
    snprintf(clone.name, sizeof clone.name, "%s", name);
    return top < 0 ? -1 : ioctl(dir_fd, BTRFS_IOC_SNAP_CREATE_V2, &clone);
}

int pool_remove_volume(int dir_fd, const char *name)
{
    return call_with_name(dir_fd, BTRFS_IOC_SNAP_DESTROY, name) < 0 && errno != ENOENT ? -1 : 0;
}

uint64_t pool_better_size(const struct pool *pool)
{
    struct btrfs_ioctl_dev_info_args device = {.devid = 1};
    struct stat file;
    struct statvfs disk;
    if (pool->fd < 0 || ioctl(pool->fd, BTRFS_IOC_DEV_INFO, &device) < 0 ||
        stat(POOL_FILE, &file) < 0 || statvfs(".", &disk) < 0)
        return 0;
    uint64_t room =
        min_u64(room_on_host(&disk, (uint64_t)file.st_blocks * 512), (uint64_t)file.st_size);
    if (device.total_bytes <= room && device.total_bytes >= room / 4 * 3)
        return 0;
    /* It cannot shrink below the chunks that it has laid out. */
    uint64_t size = max_u64(max_u64(comfortable_size(room), device.bytes_used), MIB(256));
    return size == device.total_bytes ? 0 : size;
}

void pool_resize(const struct pool *pool, uint64_t size)
{
    AUTO_FREE char *bytes = mem_format("%" PRIu64, size);
    if (call_with_name(pool->fd, BTRFS_IOC_RESIZE, bytes) < 0)
        log_line("cannot resize the storage pool to %s bytes: %m", bytes);
}
