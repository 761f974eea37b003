#include "launcher/layer.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "launcher/launch.h"
#include "launcher/loop_device.h"
#include "launcher/mounts.h"
#include "launcher/tool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define LAYER_IMAGE "disk.img"
#define LAYER_DIRECTORY "layer"

static char *path_in_box(const struct launch *launch, const char *name)
{
    return mem_format(HOME_BOXES "/%s/%s", launch->spec.id, name);
}

static int mount_memory(const struct launch *launch, struct err *e)
{
    uint64_t size = launch->spec.limits.disk;
    AUTO_FREE char *options =
        mem_format("size=%" PRIu64 ",nr_inodes=%" PRIu64 ",mode=755", size, size / KIB(4));
    int fd = mount_detached("tmpfs", options);
    return fd < 0 ? ids_explain_refusal(e, "mount a disk in memory") : fd;
}

static int open_in_pool(const struct launch *launch, struct err *e)
{
    const struct pool *pool = &launch->host->pool;
    if (!launch->spec.revive &&
        pool_add_volume(pool, launch->spec.id, launch->spec.limits.disk, e) < 0)
        return -1;
    int fd = mount_clone(pool->fd, launch->spec.id, false);
    return fd < 0 ? err_sys(e, "mount the box's volume") : fd;
}

/* Nothing on it has to survive a power cut, so it has no journal, backups or barriers. */
static int open_image(const struct launch *launch, struct err *e)
{
    AUTO_FREE char *path = path_in_box(launch, LAYER_IMAGE);
    const char *const mkfs[] = {"mkfs.ext4",
                                "-qF",
                                "-m0",
                                "-b4096",
                                "-i8192",
                                "-O^has_journal,^resize_inode,sparse_super2",
                                "-Elazy_itable_init=1,nodiscard,num_backup_sb=0",
                                path,
                                NULL};
    if (!launch->spec.revive) {
        if (file_create(AT_FDCWD, path, 0600, slice_str("")) < 0 ||
            truncate(path, (off_t)launch->spec.limits.disk) < 0)
            return err_sys(e, "make the box's disk image");
        if (tool_run(mkfs, NULL, e) < 0)
            return err_remedy(e, "Install e2fsprogs.");
    }
    return loop_device_mount(path, "ext4", "noinit_itable,nobarrier,discard", launch->spec.revive,
                             e);
}

static int open_directory(const struct launch *launch, struct err *e)
{
    AUTO_FD int fd = dir_make_path(launch->dir_fd, LAYER_DIRECTORY, 0755);
    int layer = fd >= 0 && launch->host->privileged ? mount_clone(fd, "", false) : fd_take(&fd);
    return layer < 0 ? err_sys(e, "make the box's directory") : layer;
}

static enum storage_kind kind_in_use(const struct launch *launch)
{
    if (faccessat(launch->dir_fd, LAYER_DIRECTORY, F_OK, 0) == 0)
        return STORAGE_DIRECTORY;
    return faccessat(launch->dir_fd, LAYER_IMAGE, F_OK, 0) == 0 ? STORAGE_IMAGE : STORAGE_POOL;
}

static int open_kind(const struct launch *launch, struct err *e)
{
    switch (launch->layer.kind) {
    case STORAGE_POOL:
        return open_in_pool(launch, e);
    case STORAGE_IMAGE:
        return open_image(launch, e);
    case STORAGE_DIRECTORY:
        return open_directory(launch, e);
    case STORAGE_MEMORY:
        break;
    }
    return mount_memory(launch, e);
}

int layer_open(struct launch *launch, struct err *e)
{
    const struct host *host = launch->host;
    const struct launch_spec *spec = &launch->spec;
    struct layer *layer = &launch->layer;
    *layer = (struct layer){spec->revive ? kind_in_use(launch) : host->storage, -1};
    if (spec->limits.disk_in_memory) {
        if (spec->revive)
            return err_set(e, &ERR_BOX_ENDED, "its disk was in memory, and went with it");
        layer->kind = STORAGE_MEMORY;
        if (!host->privileged)
            return 0;
    }
    layer->fd = open_kind(launch, e);
    if (layer->fd < 0 && layer->kind == STORAGE_IMAGE && e->kind == &ERR_UNSUPPORTED &&
        !host->storage_forced && !spec->revive) {
        log_line("box %s has no disk image, so its disk limit is polled: %s", spec->id, e->cause);
        unlinkat(launch->dir_fd, LAYER_IMAGE, 0);
        layer->kind = STORAGE_DIRECTORY;
        layer->fd = open_kind(launch, e);
    }
    struct stat st;
    if (layer->fd >= 0 && host->privileged && fstat(layer->fd, &st) == 0)
        launch->first_id = st.st_uid > IDS_DAEMON && st.st_uid < IDS_END ? st.st_uid : 0;
    return layer->fd < 0 ? -1 : 0;
}

int layer_give_to_box(const struct launch *launch, struct err *e)
{
    int fd = launch->layer.fd;
    struct stat st;
    if (fstat(fd, &st) == 0 && st.st_uid == launch->first_id)
        return 0;
    if (mount_map_ids(fd, launch->userns_fd) < 0 &&
        fchownat(fd, "", launch->first_id, launch->first_id, AT_EMPTY_PATH) < 0)
        return err_sys(e, "hand the box its disk");
    return 0;
}

int layer_mount(const struct launch *launch, struct err *e)
{
    if (launch->layer.fd < 0)
        return mount_memory(launch, e);
    AUTO_FREE char *path = path_in_box(launch, LAYER_DIRECTORY);
    int fd = launch->host->privileged ? fcntl(launch->layer.fd, F_DUPFD_CLOEXEC, 0)
                                      : mount_clone(AT_FDCWD, path, false);
    return fd < 0 ? ids_explain_refusal(e, "mount the box's disk") : fd;
}
