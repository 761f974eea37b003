#include "launcher/layer.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/packet.h"
#include "launcher/disk.h"
#include "launcher/files.h"
#include "launcher/ids.h"
#include "launcher/launch.h"
#include "launcher/quota.h"
#include "walls/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* A box whose disk is full must still start again, or nobody could clear it; and a start writes a
 * little. So an image keeps some room in this file, and a quota is raised for that moment. */
#define SPARE_FILE "spare.work"
static const uint64_t SPARE_IN_IMAGE = KIB(256);
static const uint64_t SPARE_IN_POOL = MIB(8);

uint64_t layer_limit(enum walls walls, uint64_t disk)
{
    /* A microVM's disk is its own limit; but in the pool, a block that is overwritten lingers. */
    return walls == WALLS_MICROVM ? 2 * disk + MIB(64) : disk;
}

static struct disk disk_of(const struct launch *launch)
{
    const struct launch_spec *spec = &launch->spec;
    return (struct disk){launch->host,
                         spec->id,
                         launch->dir_fd,
                         launch->layer.kind,
                         layer_limit(spec->walls, spec->limits.disk),
                         spec->persistent};
}

static bool falls_back(struct launch *launch, const struct err *e)
{
    if (launch->layer.kind != STORAGE_IMAGE || e->kind != &ERR_UNSUPPORTED ||
        launch->host->storage_forced || launch_spec_is_again(&launch->spec))
        return false;
    log_line("box %s has no disk image, so its disk limit is polled: %s", launch->spec.id,
             e->cause);
    launch->layer.kind = STORAGE_DIRECTORY;
    return true;
}

static int choose_kind(struct launch *launch, struct err *e)
{
    const struct launch_spec *spec = &launch->spec;
    struct disk disk = disk_of(launch);
    disk.kind = spec->limits.disk_in_memory ? STORAGE_MEMORY : launch->host->storage;
    if (disk.kind == STORAGE_IMAGE && spec->walls == WALLS_MICROVM)
        disk.kind = STORAGE_DIRECTORY;
    if (disk.kind == STORAGE_MEMORY && (spec->revive || spec->origin == ORIGIN_OWN))
        return err_set(e, &ERR_BOX_ENDED, "its disk was in memory, and went with it");
    if (disk.kind != STORAGE_MEMORY && launch_spec_is_again(spec) && disk_find(&disk, e) < 0)
        return -1;
    launch->layer.kind = disk.kind;
    return 0;
}

/* A polled limit can be overshot, and a box that has done so may still be forked or rolled back. */
static bool cannot_fit(const struct launch *launch)
{
    const struct layer *layer = &launch->layer;
    uint64_t limit = launch->spec.limits.disk;
    if (layer->source.size <= limit || layer->kind == STORAGE_IMAGE)
        return false;
    if (layer->kind == STORAGE_POOL && layer->source.kind == STORAGE_POOL)
        return false;
    return limit < layer->source.record.disk;
}

int layer_prepare(struct launch *launch, struct err *e)
{
    struct layer *layer = &launch->layer;
    layer->fd = layer->lock_fd = layer->handover[0] = layer->handover[1] = -1;
    layer->has_content = layer->source.fd >= 0 || launch_spec_is_again(&launch->spec);
    if (choose_kind(launch, e) < 0)
        return -1;
    if (cannot_fit(launch))
        return disk_explain_limit(e, layer->source.size, launch->spec.limits.disk);
    while (layer->source.fd >= 0 && layer->kind != STORAGE_MEMORY) {
        struct disk disk = disk_of(launch);
        if (disk_draft(&disk, &layer->source, 0, e) == 0)
            break;
        if (!falls_back(launch, e))
            return -1;
    }
    return 0;
}

static int mount_memory(const struct launch *launch, struct err *e)
{
    uint64_t size = launch->spec.limits.disk;
    AUTO_FREE char *options =
        mem_format("size=%" PRIu64 ",nr_inodes=%" PRIu64 ",mode=755", size, size / KIB(4));
    int fd = mount_detached("tmpfs", options);
    return fd < 0 ? ids_explain_refusal(e, "mount a disk in memory") : fd;
}

static int open_in_memory(struct launch *launch, struct err *e)
{
    struct layer *layer = &launch->layer;
    if (launch->host->privileged) {
        layer->fd = mount_memory(launch, e);
        return layer->fd < 0 ? -1 : 0;
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, layer->handover) < 0)
        return err_sys(e, "make the box's channels");
    return 0;
}

static int open_empty(struct launch *launch, struct err *e)
{
    do {
        struct disk disk = disk_of(launch);
        launch->layer.fd = disk_make(&disk, e);
    } while (launch->layer.fd < 0 && falls_back(launch, e));
    return launch->layer.fd < 0 ? -1 : 0;
}

/* An overlay refuses the work directory of a volatile one. */
static int remove_last_run(const struct launch *launch, struct err *e)
{
    AUTO_DIR DIR *listing = dir_list(launch->layer.fd);
    if (!listing)
        return err_sys(e, "list the box's disk");
    for (const char *name; (name = dir_next(listing));)
        if (replica_leaves_out(name) && strcmp(name, "lost+found") != 0 &&
            files_remove(launch->host, dirfd(listing), name) < 0)
            return disk_explain(e, "tidy the box's disk");
    return 0;
}

static int open_with_content(struct launch *launch, struct err *e)
{
    struct layer *layer = &launch->layer;
    struct disk disk = disk_of(launch);
    bool drafted = layer->source.fd >= 0;
    source_close(&layer->source);
    if (drafted && disk_install(&disk, e) < 0)
        return -1;
    layer->can_go_back = launch->spec.origin == ORIGIN_ROLLBACK;
    if (!layer->can_go_back && disk_drop_draft(&disk, e) < 0)
        return -1;
    layer->fd = disk_open(&disk, e);
    if (layer->fd < 0 || launch->spec.revive)
        return layer->fd < 0 ? -1 : 0;
    if (layer->kind == STORAGE_POOL && !drafted)
        layer->true_quota = quota_lend(layer->fd, SPARE_IN_POOL);
    return remove_last_run(launch, e);
}

int layer_open(struct launch *launch, struct err *e)
{
    struct layer *layer = &launch->layer;
    if (layer->kind == STORAGE_MEMORY)
        return open_in_memory(launch, e);
    if ((layer->has_content ? open_with_content(launch, e) : open_empty(launch, e)) < 0)
        return -1;
    struct stat st;
    if (launch->host->privileged && fstat(layer->fd, &st) == 0)
        launch->first_id = st.st_uid > IDS_DAEMON && st.st_uid < IDS_END ? st.st_uid : 0;
    return 0;
}

int layer_reopen(struct launch *launch, struct err *e)
{
    if (!launch->host->privileged)
        return 0;
    struct disk disk = disk_of(launch);
    fd_drop(&launch->layer.fd);
    launch->layer.fd = disk_open(&disk, e);
    return launch->layer.fd < 0 ? -1 : 0;
}

/* Where no mapping can be had, each file must carry the box's host ids. */
static int copy_under_own_ids(struct launch *launch, struct err *e)
{
    struct disk disk = disk_of(launch);
    struct source own = {.fd = launch->layer.fd, .kind = disk.kind};
    launch->layer.can_go_back = false; /* there is only one draft */
    if (disk_draft(&disk, &own, launch->first_id, e) < 0 || disk_install(&disk, e) < 0 ||
        disk_drop_draft(&disk, e) < 0)
        return -1;
    fd_drop(&launch->layer.fd);
    launch->layer.fd = disk_open(&disk, e);
    return launch->layer.fd < 0 ? -1 : 0;
}

int layer_give_to_box(struct launch *launch, struct err *e)
{
    int fd = launch->layer.fd;
    struct stat st;
    if (fstat(fd, &st) < 0)
        return err_sys(e, "hand the box its disk");
    if (st.st_uid == launch->first_id ||
        (st.st_uid < IDS_DAEMON && mount_map_ids(fd, launch->userns_fd) == 0))
        return 0;
    if (launch->layer.has_content && launch->layer.kind == STORAGE_DIRECTORY)
        return copy_under_own_ids(launch, e);
    if (fchownat(fd, "", launch->first_id, launch->first_id, AT_EMPTY_PATH) < 0)
        return err_sys(e, "hand the box its disk");
    return 0;
}

/* From inside the box, so that the pages count against its memory. */
static int fill_memory(const struct launch *launch, int fd, struct err *e)
{
    const struct source *source = &launch->layer.source;
    struct replica replica = {launch->host->privileged, launch->first_id, .room = UINT64_MAX};
    if (source->fd < 0 || replica_make(&replica, source->fd, fd) == 0)
        return 0;
    return errno == ENOSPC ? disk_explain_limit(e, source->size, launch->spec.limits.disk)
                           : err_sys(e, "copy the snapshot");
}

int layer_mount(const struct launch *launch, struct err *e)
{
    const struct layer *layer = &launch->layer;
    AUTO_FREE char *path = mem_format(HOME_BOXES "/%s/" DISK_DIRECTORY, launch->spec.id);
    AUTO_FD int fd = layer->fd < 0              ? mount_memory(launch, e)
                     : launch->host->privileged ? fcntl(layer->fd, F_DUPFD_CLOEXEC, 0)
                                                : mount_clone(AT_FDCWD, path, false);
    if (fd < 0)
        return layer->fd < 0 ? -1 : ids_explain_refusal(e, "mount the box's disk");
    if (layer->fd < 0 &&
        packet_send(layer->handover[1], slice_str("."), &(struct packet_fds){{fd}, 1}) < 0)
        return err_sys(e, "reach the keeper");
    return fill_memory(launch, fd, e) < 0 ? -1 : fd_take(&fd);
}

static int receive_mount(struct layer *layer)
{
    AUTO_BUF struct buf m = {.max = 8};
    struct packet_fds fds = {0};
    packet_receive(layer->handover[0], &m, &fds);
    fd_drop(&layer->handover[0]);
    fd_drop(&layer->handover[1]);
    layer->fd = fds.count == 1 ? fds.fd[0] : -1;
    return layer->fd;
}

/* Through a mount of its own, since root is nobody on the box's. If there is no room, so be it. */
static void keep_spare_room(const struct launch *launch)
{
    struct disk disk = disk_of(launch);
    AUTO_FD int top = disk_open(&disk, &(struct err){0});
    AUTO_FD int fd = top < 0 ? -1 : openat(top, SPARE_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        fallocate(fd, 0, 0, (off_t)SPARE_IN_IMAGE);
}

static int make_durable(const struct launch *launch)
{
    if (launch->layer.kind == STORAGE_IMAGE)
        keep_spare_room(launch);
    if (files_sync(launch->layer.fd) < 0 || fsync(launch->dir_fd) < 0)
        return -1;
    return fsync(launch->host->boxes_fd);
}

int layer_settle(struct launch *launch, struct err *e)
{
    struct layer *layer = &launch->layer;
    source_close(&layer->source);
    if (layer->fd < 0 && receive_mount(layer) < 0)
        return err_sys(e, "find the box's disk");
    if (launch->spec.persistent && make_durable(launch) < 0)
        return disk_explain(e, "save the box's disk");
    if (layer->true_quota && quota_set(layer->fd, layer->true_quota) < 0)
        return err_sys(e, "set the box's disk quota");
    if (launch->spec.origin != ORIGIN_ROLLBACK)
        return 0;
    layer->can_go_back = false;
    struct disk disk = disk_of(launch);
    int dropped = disk_drop_draft(&disk, e);
    fd_drop(&layer->lock_fd);
    return dropped;
}

void layer_abandon(struct launch *launch)
{
    const struct layer *layer = &launch->layer;
    struct disk disk = disk_of(launch);
    struct err e;
    if (layer->true_quota && quota_set(layer->fd, layer->true_quota) < 0)
        log_line("cannot set the disk quota of box %s: %m", disk.id);
    if (layer->can_go_back && disk_install(&disk, &e) < 0)
        log_line("cannot give box %s its files back: %s", disk.id, e.cause);
}
