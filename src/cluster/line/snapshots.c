#include "cluster/line/snapshots.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "base/units.h"
#include "cluster/answer.h"
#include "cluster/line/line.h"
#include "loop/flush.h"
#include "tree/atomic_file.h"
#include "wire/msg.h"
#include "wire/pod.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FOLDER "snapshots"

enum { BATCH_SIZE = 256 * 1024 };

/* The daemon's state is on the same disk. */
static const uint64_t KEPT_FREE = MIB(64);

struct intake {
    char id[SNAPSHOT_ID_SIZE];
    struct atomic_file file;
    struct buf batch;
    uint64_t size, most;
    enum { INTAKE_OPEN, INTAKE_WRITTEN, INTAKE_NAMED, INTAKE_KEPT } stage;
    struct flush *flush;
};

struct replay {
    int fd;
    struct buf read;
    size_t frame_size; /* of the last that was given out */
};

static int folder = -1;

int snapshots_init(int state_fd, struct err *e)
{
    if ((mkdirat(state_fd, FOLDER, 0700) < 0 && errno != EEXIST) ||
        (folder = dir_open(state_fd, FOLDER)) < 0)
        return err_sys(e, "make the directory for snapshots");
    /* Where an unfinished file has a name, a crash leaves it behind. */
    AUTO_DIR DIR *listing = dir_list(folder);
    for (const char *name; listing && (name = dir_next(listing));)
        if (!box_id_is_valid(name))
            unlinkat(folder, name, 0);
    return 0;
}

int snapshots_get_id(struct slice request, char *id, struct err *e)
{
    if (msg_get_str(request, LF_SNAPSHOT, id, SNAPSHOT_ID_SIZE) && box_id_is_valid(id))
        return 0;
    return err_set(e, &ERR_INVALID, "the request names no snapshot");
}

/* An archive has headers, and a copy for each name of a file and each hole. */
static uint64_t largest_for(uint64_t disk_limit)
{
    return disk_limit + disk_limit / 4 + MIB(16);
}

struct intake *intake_begin(const char *id, uint64_t disk_limit, struct err *e)
{
    struct intake *d = mem_zalloc(sizeof *d);
    *d = (struct intake){.file = ATOMIC_FILE_INIT,
                         .batch.max = BATCH_SIZE + FRAME_MAX_SIZE,
                         .most = largest_for(disk_limit)};
    snprintf(d->id, sizeof d->id, "%s", id);
    if (atomic_file_begin(&d->file, folder, "the snapshot", e) < 0)
        intake_drop(&d);
    return d;
}

static int write_batch(struct intake *d, struct err *e)
{
    struct statvfs disk;
    if (d->size + d->batch.len > d->most) {
        err_set(e, &ERR_TOO_LARGE,
                "the snapshot is over %s, which is more than the box's disk holds",
                units_size(d->most).text);
        return err_remedy(e, "Remove sparse or hard-linked files, which are stored in full.");
    }
    bool is_full = fstatvfs(folder, &disk) == 0 && disk.f_bavail * disk.f_frsize < KEPT_FREE;
    if (is_full || fd_write_all(d->file.fd, d->batch.data, d->batch.len) < 0) {
        if (!is_full && errno != ENOSPC && errno != EDQUOT)
            return err_sys(e, "write the snapshot");
        err_set(e, &ERR_DISK_FULL, "there is no room for the snapshot in HUTCH_HOME");
        return err_remedy(e, "Remove snapshots, or give the daemon a larger volume.");
    }
    d->size += d->batch.len;
    buf_consume(&d->batch, d->batch.len);
    return 0;
}

int intake_add(struct intake *d, const struct frame *data, struct err *e)
{
    if (data->lane >= POD_PLACE_COUNT)
        return err_set(e, &ERR_GUEST, "the pod sent a directory that no box has");
    frame_put(&d->batch, (struct frame){FRAME_DATA, data->lane, 0, data->payload});
    return d->batch.len < BATCH_SIZE ? 0 : write_batch(d, e);
}

static int sync_step(struct intake *d, int fd, struct task *owner, struct err *e)
{
    if (!d->flush && !(d->flush = flush_start(&fd, 1, owner, e)))
        return -1;
    int outcome = flush_outcome(d->flush, e);
    if (outcome)
        flush_release(&d->flush);
    return outcome;
}

int intake_finish(struct intake *d, bool durably, struct task *owner, struct err *e)
{
    int outcome = 1;
    if (d->stage == INTAKE_OPEN) {
        frame_put(&d->batch, (struct frame){.type = FRAME_EOF});
        if (write_batch(d, e) < 0)
            return -1;
        d->stage = INTAKE_WRITTEN;
    }
    if (d->stage == INTAKE_WRITTEN) {
        if (durably && (outcome = sync_step(d, d->file.fd, owner, e)) <= 0)
            return outcome;
        if (atomic_file_commit(&d->file, d->id, 0600, "the snapshot", e) < 0)
            return -1;
        d->stage = INTAKE_NAMED;
    }
    if (durably && (outcome = sync_step(d, folder, owner, e)) <= 0)
        return outcome;
    d->stage = INTAKE_KEPT;
    return 1;
}

uint64_t intake_size(const struct intake *d)
{
    return d->size;
}

void intake_drop(struct intake **d)
{
    if (!*d)
        return;
    if ((*d)->stage == INTAKE_NAMED)
        unlinkat(folder, (*d)->id, 0);
    flush_release(&(*d)->flush);
    atomic_file_drop(&(*d)->file);
    buf_free(&(*d)->batch);
    mem_drop(d);
}

struct replay *replay_open(const char *id, uint64_t disk_limit, struct err *e)
{
    int fd = openat(folder, id, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        err_set(e, &ERR_NO_SNAPSHOT, "cannot open the files of snapshot %s: %m", id);
        return NULL;
    }
    struct replay *r = mem_zalloc(sizeof *r);
    *r = (struct replay){fd, {.max = BATCH_SIZE + FRAME_MAX_SIZE}, 0};
    struct stat st;
    if (fstat(fd, &st) == 0 && (uint64_t)st.st_size > largest_for(disk_limit)) {
        err_set(e, &ERR_DISK_FULL, "the snapshot's %s of files do not fit on a disk of %s",
                units_size((uint64_t)st.st_size).text, units_size(disk_limit).text);
        err_remedy(e, "Make the box with a larger --disk.");
        replay_drop(&r);
    }
    return r;
}

int replay_next(struct replay *r, struct frame *out, struct err *e)
{
    buf_consume(&r->read, r->frame_size);
    for (;;) {
        struct slice rest = buf_slice(&r->read);
        enum frame_status status = frame_take(&rest, out);
        r->frame_size = r->read.len - rest.len;
        if (status == FRAME_OK && (out->type == FRAME_DATA || out->type == FRAME_EOF))
            return 0;
        ssize_t n = status == FRAME_MORE ? fd_read_into(r->fd, &r->read, BATCH_SIZE) : 0;
        if (n < 0)
            return err_sys(e, "read the snapshot");
        if (n == 0) {
            err_set(e, &ERR_BAD_ARCHIVE, "the snapshot's file is damaged");
            return err_remedy(e, "Remove the snapshot, and take another.");
        }
    }
}

void replay_drop(struct replay **r)
{
    if (!*r)
        return;
    fd_drop(&(*r)->fd);
    buf_free(&(*r)->read);
    mem_drop(r);
}

void snapshots_forget(struct slice request, int link_fd)
{
    char id[SNAPSHOT_ID_SIZE];
    struct err e;
    int status = snapshots_get_id(request, id, &e);
    if (status == 0 && unlinkat(folder, id, 0) < 0 && errno != ENOENT)
        status = err_sys(&e, "remove snapshot %s", id);
    if (status < 0)
        answer_error(&link_fd, &e);
    else
        answer_with(&link_fd, slice_str(""));
}

/* The daemon removes those that it does not know, so any that the link has no room for can wait. */
void snapshots_list(int link_fd)
{
    AUTO_BUF struct buf m = {.max = LAUNCHER_MAX_MESSAGE};
    AUTO_DIR DIR *listing = dir_list(folder);
    for (const char *name; listing && (name = dir_next(listing));) {
        if (box_id_is_valid(name))
            msg_put_str(&m, LF_SNAPSHOT, name);
        if (m.len > m.max / 2) {
            packet_send(link_fd, buf_slice(&m), NULL);
            buf_consume(&m, m.len);
        }
    }
    answer_with(&link_fd, buf_slice(&m));
}
