#include "launcher/source.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "launcher/disk.h"
#include "launcher/snapshot.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

void source_close(struct source *source)
{
    fd_drop(&source->fd);
    fd_drop(&source->hold_fd);
    fd_drop(&source->lock_fd);
    record_free(&source->record);
}

int source_explain_no_record(const struct host *host, const char *id, struct err *e)
{
    if (errno != ENOENT)
        return err_sys(e, "read the box's record");
    if (faccessat(host->boxes_fd, id, F_OK, 0) < 0)
        return err_set(e, &ERR_BOX_ENDED, "the files of box %s are gone", id);
    err_set(e, &ERR_UNSUPPORTED, "box %s was started by an older version of hutch", id);
    return err_remedy(e, "Copy its files to a new box with `hutch cp`.");
}

/* A box whose keeper does not answer has died, and is as still as a frozen one. */
static int find_dead(bool with_memory, struct err *e)
{
    return with_memory ? err_set(e, &ERR_BOX_ENDED, "the box's processes are gone") : 0;
}

static int hold(int dir_fd, bool with_memory, struct source *out, struct err *e)
{
    AUTO_BUF struct buf m = {.max = KIB(2)};
    AUTO_FDS struct packet_fds fds = {0};
    msg_put_u64(&m, LF_OP, KEEPER_HOLD);
    msg_put_u64(&m, LF_WITH_MEMORY, with_memory);
    out->hold_fd = socket_connect(dir_fd, BOX_KEEPER_SOCKET, SOCK_SEQPACKET);
    if (out->hold_fd < 0)
        return errno == ECONNREFUSED || errno == ENOENT ? find_dead(with_memory, e)
                                                        : err_sys(e, "reach the box's keeper");
    if (packet_send(out->hold_fd, buf_slice(&m), NULL) < 0 ||
        packet_receive(out->hold_fd, &m, &fds) <= 0)
        return find_dead(with_memory, e);
    if (fds.count == 1)
        out->fd = fd_take(&fds.fd[0]);
    return msg_get_err(buf_slice(&m), e);
}

static int open_box(const struct host *host, const char *id, bool with_memory, struct source *out,
                    struct err *e)
{
    AUTO_FD int dir_fd = dir_open(host->boxes_fd, id);
    out->lock_fd = dir_fd < 0 ? -1 : record_lock(dir_fd);
    if (out->lock_fd < 0 || record_read(dir_fd, &out->record) < 0)
        return source_explain_no_record(host, id, e);
    struct disk disk = {host, id, dir_fd, .persistent = out->record.persistent};
    if (with_memory && out->record.walls == WALLS_NAMESPACES)
        return err_set(e, &ERR_UNSUPPORTED, "a container's memory cannot be saved");
    if (hold(dir_fd, with_memory, out, e) < 0 || (out->fd < 0 && disk_find(&disk, e) < 0))
        return -1;
    out->kind = out->fd < 0 ? disk.kind : STORAGE_MEMORY;
    if (out->fd < 0)
        out->fd = disk_open(&disk, e);
    return out->fd < 0 ? -1 : 0;
}

int source_open_box(const struct host *host, const char *id, struct source *out, struct err *e)
{
    return open_box(host, id, false, out, e);
}

int source_open_with_memory(const struct host *host, const char *id, struct source *out,
                            struct err *e)
{
    return open_box(host, id, true, out, e);
}

int source_open_snapshot(const struct host *host, const char *id, struct source *out, struct err *e)
{
    AUTO_FD int shelf = snapshot_find(host, id, &out->kind);
    out->lock_fd = shelf < 0 ? -1 : dir_open(shelf, id);
    if (out->lock_fd >= 0 && flock(out->lock_fd, LOCK_SH) == 0)
        out->fd = dir_open(out->lock_fd, SNAPSHOT_LAYER);
    if (out->fd < 0 && errno == ENOENT) {
        err_set(e, &ERR_NO_SNAPSHOT, "the files of snapshot %s are gone", id);
        if (host->pool.fd >= 0 || !pool_exists())
            return -1;
        return err_remedy(e, "They may be in the storage pool: see daemon.log for why it is shut.");
    }
    if (out->fd < 0 || record_read(out->lock_fd, &out->record) < 0)
        return err_sys(e, "open snapshot %s", id);
    file_read_u64(out->lock_fd, SNAPSHOT_SIZE, &out->size);
    return 0;
}
