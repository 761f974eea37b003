#include "launcher/snapshot.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/disk.h"
#include "launcher/files.h"
#include "launcher/layer.h"
#include "launcher/memory.h"
#include "launcher/quota.h"
#include "launcher/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define SNAPSHOT_DRAFT "draft"

int snapshot_folder(const struct host *host, enum storage_kind kind)
{
    errno = ENOENT;
    int top = kind == STORAGE_POOL ? host->pool.fd : host->home.fd;
    return top < 0 ? -1 : dir_open(top, HOME_SNAPSHOTS);
}

int snapshot_find(const struct host *host, const char *id, enum storage_kind *kind)
{
    static const enum storage_kind kinds[] = {STORAGE_POOL, STORAGE_DIRECTORY};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        AUTO_FD int folder = snapshot_folder(host, kinds[i]);
        *kind = kinds[i];
        if (folder >= 0 && faccessat(folder, id, F_OK, 0) == 0)
            return fd_take(&folder);
    }
    return -1;
}

static int remove_locked(const struct host *host, enum storage_kind kind, int folder,
                         const char *id, int dir_fd)
{
    if (memory_forget(host, id) < 0)
        return -1;
    if (kind == STORAGE_POOL) {
        if (pool_remove_volume(dir_fd, SNAPSHOT_LAYER) < 0 ||
            pool_remove_volume(dir_fd, SNAPSHOT_DRAFT) < 0)
            return -1;
    } else {
        /* So that it never looks whole when it is not. A full disk may refuse, and then that is the
         * lesser evil. */
        renameat(dir_fd, SNAPSHOT_LAYER, dir_fd, SNAPSHOT_DRAFT);
    }
    return files_remove(host, folder, id);
}

int snapshot_forget(const struct host *host, const char *id, struct err *e)
{
    enum storage_kind kind;
    AUTO_FD int folder = snapshot_find(host, id, &kind);
    AUTO_FD int dir_fd = folder < 0 ? -1 : dir_open(folder, id);
    if (dir_fd < 0 && errno == ENOENT && memory_forget(host, id) == 0)
        return 0;
    if (dir_fd < 0 || flock(dir_fd, LOCK_EX) < 0 ||
        remove_locked(host, kind, folder, id, dir_fd) < 0)
        return err_sys(e, "remove the snapshot");
    return 0;
}

static int share(struct source *source, int dir_fd, bool durably, struct snapshot_facts *out)
{
    /* The kernel commits the pool to make one, and with it all else that is in the directory. */
    if (record_write(dir_fd, &source->record, durably) < 0 ||
        pool_clone_volume(source->fd, dir_fd, SNAPSHOT_LAYER, true) < 0)
        return -1;
    return quota_start_afresh(source->fd, layer_limit(source->record.walls, source->record.disk),
                              &out->size);
}

static int copy(const struct host *host, struct source *source, int dir_fd, bool durably,
                struct snapshot_facts *out)
{
    if (record_write(dir_fd, &source->record, false) < 0 ||
        (out->kind == STORAGE_POOL ? pool_add_volume(dir_fd, SNAPSHOT_DRAFT)
                                   : mkdirat(dir_fd, SNAPSHOT_DRAFT, 0755)) < 0)
        return -1;
    AUTO_FD int draft = dir_open(dir_fd, SNAPSHOT_DRAFT);
    struct replica replica = {.room = files_room(dir_fd)};
    if (draft < 0 || files_copy(host, &replica, source->fd, draft) < 0)
        return -1;
    out->size = replica.size;
    source_close(source);
    if ((durably && files_sync(dir_fd) < 0) ||
        renameat(dir_fd, SNAPSHOT_DRAFT, dir_fd, SNAPSHOT_LAYER) < 0)
        return -1;
    return durably ? fsync(dir_fd) : 0;
}

static int keep_layer(const struct host *host, struct source *source, int dir_fd, bool durably,
                      struct snapshot_facts *out)
{
    if ((source->kind == STORAGE_POOL ? share(source, dir_fd, durably, out)
                                      : copy(host, source, dir_fd, durably, out)) < 0)
        return -1;
    source_close(source);
    AUTO_FREE char *size = mem_format("%" PRIu64 "\n", out->size);
    return file_create(dir_fd, SNAPSHOT_SIZE, 0600, slice_str(size));
}

/* The box is held only for what must be of one moment. */
static int fill(const struct host *host, const struct snapshot_order *order, struct source *source,
                int dir_fd, struct snapshot_facts *out, struct err *e)
{
    AUTO_FD int box_fd = dir_open(host->boxes_fd, order->box);
    if (dir_fd < 0 || flock(dir_fd, LOCK_EX) < 0)
        return disk_explain(e, "make the snapshot");
    AUTO_FD int memory_fd = order->with_memory ? memory_open(host, order->id, true) : -1;
    if (order->with_memory && memory_fd < 0)
        return disk_explain(e, "make the snapshot");
    AUTO_FREE struct saved_note *note = mem_zalloc(sizeof *note);
    if (order->with_memory && memory_gather(host, box_fd, memory_fd, true, note, e) < 0)
        return -1;
    if (keep_layer(host, source, dir_fd, order->durably, out) < 0)
        return disk_explain(e, "make the snapshot");
    out->memory_size = memory_size(memory_fd, note);
    return order->with_memory ? memory_seal(memory_fd, note, order->durably, e) : 0;
}

int snapshot_take(const struct host *host, const struct snapshot_order *order,
                  struct snapshot_facts *out, struct err *e)
{
    const char *id = order->id;
    AUTO_SOURCE struct source source = SOURCE_INIT;
    if ((order->with_memory ? source_open_with_memory : source_open_box)(host, order->box, &source,
                                                                         e) < 0)
        return -1;
    bool pooled = source.kind == STORAGE_POOL || host->storage == STORAGE_POOL;
    out->kind = pooled ? STORAGE_POOL : STORAGE_DIRECTORY;
    AUTO_FD int folder =
        dir_make_path(pooled ? host->pool.fd : host->home.fd, HOME_SNAPSHOTS, 0700);
    if (folder < 0 || mkdirat(folder, id, 0700) < 0)
        return disk_explain(e, "make the snapshot");
    AUTO_FD int dir_fd = dir_open(folder, id);
    if (fill(host, order, &source, dir_fd, out, e) == 0)
        return 0;
    source_close(&source);
    if (remove_locked(host, out->kind, folder, id, dir_fd) < 0)
        log_line("cannot remove the unfinished snapshot %s: %m", id);
    return -1;
}
