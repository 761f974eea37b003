#include "launcher/disk.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/units.h"
#include "launcher/files.h"
#include "launcher/loop_device.h"
#include "launcher/quota.h"
#include "launcher/tool.h"
#include "walls/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define IMAGE "disk.img"
#define IMAGE_DRAFT "disk.new"
#define DIRECTORY DISK_DIRECTORY
#define DIRECTORY_DRAFT "layer.new"
#define DIRECTORY_OLD "layer.old"
/* In the pool, a draft has a directory to itself: the kernel locks that while it makes a snapshot,
 * and so would make a fork's children one at a time. */
#define POOL_DRAFTS "%s.new"
#define POOL_DRAFT "layer"

int disk_explain(struct err *e, const char *step)
{
    if (errno == EXDEV) {
        err_set(e, &ERR_UNSUPPORTED, "cannot %s: HUTCH_HOME spans several mounts", step);
        return err_remedy(e, "Mount the disk at HUTCH_HOME itself, and not at one of its folders.");
    }
    if (errno != ENOSPC && errno != EDQUOT)
        return err_sys(e, "%s", step);
    err_set(e, &ERR_DISK_FULL, "there is no room to %s", step);
    return err_remedy(e, "Remove snapshots or boxes, or free some space on the disk that holds "
                         "HUTCH_HOME.");
}

int disk_explain_limit(struct err *e, uint64_t size, uint64_t limit)
{
    err_set(e, &ERR_DISK_FULL, "the snapshot's %s of files do not fit on a disk of %s",
            units_size(size).text, units_size(limit).text);
    return err_remedy(e, "Make a box from it with a larger --disk.");
}

static bool has(int dir_fd, const char *name)
{
    return dir_fd >= 0 && faccessat(dir_fd, name, F_OK, 0) == 0;
}

int disk_find(struct disk *disk, struct err *e)
{
    /* An exchange() by two renames was cut short. */
    if (!has(disk->dir_fd, DIRECTORY))
        renameat(disk->dir_fd, DIRECTORY_OLD, disk->dir_fd, DIRECTORY);
    if (has(disk->dir_fd, DIRECTORY))
        disk->kind = STORAGE_DIRECTORY;
    else if (has(disk->dir_fd, IMAGE))
        disk->kind = STORAGE_IMAGE;
    else if (has(disk->host->pool.fd, disk->id))
        disk->kind = STORAGE_POOL;
    else if (disk->host->pool.fd < 0 && pool_exists())
        return err_set(e, &ERR_INTERNAL, "the storage pool, which has the box's files, is shut");
    else
        return err_set(e, &ERR_BOX_ENDED, "the box's files are gone");
    return 0;
}

/* Unless it must survive a power cut, an image has no journal, backups or barriers. */
static int mount_image(const struct disk *disk, const char *name, bool is_new, struct err *e)
{
    AUTO_FREE char *path = mem_format(HOME_BOXES "/%s/%s", disk->id, name);
    const char *const mkfs[] = {
        "mkfs.ext4",
        "-qF",
        "-m0",
        "-b4096",
        "-i8192",
        disk->persistent ? "-O^resize_inode" : "-O^has_journal,^resize_inode,sparse_super2",
        disk->persistent ? "-Elazy_itable_init=1,lazy_journal_init=1,nodiscard"
                         : "-Elazy_itable_init=1,nodiscard,num_backup_sb=0",
        path,
        NULL};
    if (is_new) {
        if (file_create(AT_FDCWD, path, 0600, slice_str("")) < 0 ||
            truncate(path, (off_t)disk->limit) < 0)
            return disk_explain(e, "make the box's disk image");
        if (tool_run(mkfs, NULL, e) < 0)
            return err_remedy(e, "Install e2fsprogs.");
    }
    return loop_device_mount(
        path, "ext4",
        disk->persistent ? "noinit_itable,discard" : "noinit_itable,nobarrier,discard", !is_new, e);
}

int disk_open(const struct disk *disk, struct err *e)
{
    if (disk->kind == STORAGE_IMAGE)
        return mount_image(disk, IMAGE, false, e);
    int fd = disk->kind == STORAGE_POOL ? mount_clone(disk->host->pool.fd, disk->id, false)
             : disk->host->privileged   ? mount_clone(disk->dir_fd, DIRECTORY, false)
                                        : dir_open(disk->dir_fd, DIRECTORY);
    return fd < 0 ? err_sys(e, "mount the box's disk") : fd;
}

static int make_volume(const struct disk *disk)
{
    int pool = disk->host->pool.fd;
    AUTO_FD int volume = pool_add_volume(pool, disk->id) < 0 ? -1 : dir_open(pool, disk->id);
    return volume < 0 ? -1 : quota_set(volume, disk->limit);
}

int disk_make(const struct disk *disk, struct err *e)
{
    if (disk->kind == STORAGE_IMAGE) {
        int fd = mount_image(disk, IMAGE, true, e);
        if (fd < 0)
            unlinkat(disk->dir_fd, IMAGE, 0);
        return fd;
    }
    if ((disk->kind == STORAGE_POOL ? make_volume(disk) : mkdirat(disk->dir_fd, DIRECTORY, 0755)) <
        0)
        return disk_explain(e, "make the box's disk");
    return disk_open(disk, e);
}

static int copy_in(const struct disk *disk, const struct source *source, int draft, uid_t first_id,
                   struct err *e)
{
    struct replica replica = {.first_id = first_id, .room = files_room(disk->dir_fd)};
    /* An image takes its room on the host only as it is written out, and that can fail. */
    bool syncs = disk->persistent || disk->kind == STORAGE_IMAGE;
    if (files_copy(disk->host, &replica, source->fd, draft) == 0 &&
        (!first_id || fchownat(draft, "", first_id, first_id, AT_EMPTY_PATH) == 0) &&
        (!syncs || files_sync(draft) == 0))
        return 0;
    if (disk->kind == STORAGE_IMAGE && errno == ENOSPC && source->size < files_room(disk->dir_fd))
        return disk_explain_limit(e, source->size, disk->limit);
    return disk_explain(e, "copy the snapshot");
}

static int draft_in_pool(const struct disk *disk, const struct source *source, struct err *e)
{
    AUTO_FREE char *name = mem_format(POOL_DRAFTS, disk->id);
    AUTO_FD int place = dir_make_path(disk->host->pool.fd, name, 0700);
    bool shares = source->kind == STORAGE_POOL;
    if (place < 0 || (shares ? pool_clone_volume(source->fd, place, POOL_DRAFT, false)
                             : pool_add_volume(place, POOL_DRAFT)) < 0)
        return disk_explain(e, "make the box's volume");
    AUTO_FD int draft = dir_open(place, POOL_DRAFT);
    if (draft >= 0 && !shares && copy_in(disk, source, draft, 0, e) < 0)
        return -1;
    if (draft < 0 || (shares && quota_note_inheritance(draft, source->size) < 0) ||
        quota_set(draft, disk->limit) < 0)
        return disk_explain(e, "set the box's disk quota");
    return 0;
}

static int draft_by_copy(const struct disk *disk, const struct source *source, uid_t first_id,
                         struct err *e)
{
    AUTO_FD int draft = disk->kind == STORAGE_IMAGE
                            ? mount_image(disk, IMAGE_DRAFT, true, e)
                            : dir_make_path(disk->dir_fd, DIRECTORY_DRAFT, 0755);
    if (draft < 0)
        return disk->kind == STORAGE_IMAGE ? -1 : disk_explain(e, "copy the snapshot");
    return copy_in(disk, source, draft, first_id, e);
}

int disk_draft(const struct disk *disk, const struct source *source, uid_t first_id, struct err *e)
{
    if (disk_drop_draft(disk, e) < 0)
        return -1;
    if ((disk->kind == STORAGE_POOL ? draft_in_pool(disk, source, e)
                                    : draft_by_copy(disk, source, first_id, e)) == 0)
        return 0;
    disk_drop_draft(disk, &(struct err){0});
    return -1;
}

static int exchange(const struct disk *disk, int dir_fd, const char *from, const char *to)
{
    if (!has(dir_fd, to))
        return renameat(dir_fd, from, dir_fd, to);
    if (renameat2(dir_fd, from, dir_fd, to, RENAME_EXCHANGE) == 0)
        return 0;
    /* NFS cannot exchange. An image can simply be replaced. */
    if (errno != EINVAL ||
        (disk->kind != STORAGE_IMAGE && renameat(dir_fd, to, dir_fd, DIRECTORY_OLD) < 0))
        return -1;
    return renameat(dir_fd, from, dir_fd, to);
}

int disk_install(const struct disk *disk, struct err *e)
{
    AUTO_FREE char *in_pool = mem_format(POOL_DRAFTS "/" POOL_DRAFT, disk->id);
    int dir_fd = disk->kind == STORAGE_POOL ? disk->host->pool.fd : disk->dir_fd;
    int status = disk->kind == STORAGE_POOL    ? exchange(disk, dir_fd, in_pool, disk->id)
                 : disk->kind == STORAGE_IMAGE ? exchange(disk, dir_fd, IMAGE_DRAFT, IMAGE)
                                               : exchange(disk, dir_fd, DIRECTORY_DRAFT, DIRECTORY);
    if (status < 0 || (disk->persistent && fsync(dir_fd) < 0))
        return disk_explain(e, "put the copy of the snapshot in place");
    return 0;
}

static int drop_pool_draft(const struct host *host, const char *id)
{
    AUTO_FREE char *name = mem_format(POOL_DRAFTS, id);
    AUTO_FD int place = dir_open(host->pool.fd, name);
    if (place < 0)
        return errno == ENOENT ? 0 : -1;
    if (pool_remove_volume(place, POOL_DRAFT) < 0)
        return -1;
    return unlinkat(host->pool.fd, name, AT_REMOVEDIR);
}

int disk_drop_draft(const struct disk *disk, struct err *e)
{
    static const char *const names[] = {IMAGE_DRAFT, DIRECTORY_DRAFT, DIRECTORY_OLD};
    int status = disk->kind == STORAGE_POOL ? drop_pool_draft(disk->host, disk->id) : 0;
    for (size_t i = 0; status == 0 && i < ARRAY_LEN(names); i++)
        status = files_remove(disk->host, disk->dir_fd, names[i]);
    return status < 0 ? err_sys(e, "remove the box's earlier files") : 0;
}

int disk_leave_pool(const struct host *host, const char *id, struct err *e)
{
    if (host->pool.fd >= 0 &&
        (drop_pool_draft(host, id) < 0 || pool_remove_volume(host->pool.fd, id) < 0))
        return err_sys(e, "remove the box's volume");
    return 0;
}
