#include "image/store.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/units.h"
#include "image/link.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/vfs.h>

#define FULL_REMEDY "Run `hutch image prune`, or free some space on the disk that holds HUTCH_HOME."

enum { LOCK_RETRY_MS = 10 };

int store_error(struct err *e, const char *fmt, ...)
{
    int errnum = errno;
    char what[400];
    va_list args;
    va_start(args, fmt);
    vsnprintf(what, sizeof what, fmt, args);
    va_end(args);
    errno = errnum;
    if (errnum != ENOSPC && errnum != EDQUOT)
        return err_set(e, &ERR_IO, "%s: %m", what);
    err_set(e, &ERR_DISK_FULL, "%s: %m", what);
    return err_remedy(e, FULL_REMEDY);
}

int store_lock(int fd, int kind, struct err *e)
{
    while (flock(fd, kind | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return store_error(e, "lock the image store");
        if (link_wait(-1, 0, LOCK_RETRY_MS, e) < 0)
            return -1;
    }
    return 0;
}

int store_open(struct store *store, const char *path, enum image_job job, enum image_ids ids,
               struct err *e)
{
    *store = (struct store){.blobs_fd = -1, .trees_fd = -1, .ids = ids};
    AUTO_FD int top = dir_open(AT_FDCWD, path);
    if (top < 0 || (store->blobs_fd = dir_open(top, STORE_BLOBS)) < 0 ||
        (job != IMAGE_PULL && (store->trees_fd = dir_open(top, STORE_TREES)) < 0))
        return store_error(e, "open the image store");
    return store_lock(store->blobs_fd, job == IMAGE_COLLECT ? LOCK_EX : LOCK_SH, e);
}

void store_close(struct store *store)
{
    fd_drop(&store->blobs_fd);
    fd_drop(&store->trees_fd);
}

int store_check_room(const struct store *store, uint64_t bytes, struct err *e)
{
    struct statfs disk;
    if (fstatfs(store->blobs_fd, &disk) < 0)
        return store_error(e, "measure the image store's disk");
    /* The daemon's database and the boxes live on the same disk. */
    uint64_t block = (uint64_t)disk.f_bsize, available = disk.f_bavail * block;
    uint64_t reserve = min_u64(disk.f_blocks * block / 20, MIB(512));
    if (disk.f_files && disk.f_ffree < min_u64(disk.f_files / 20, 10000)) {
        err_set(e, &ERR_DISK_FULL, "the image does not fit: its disk has no room for more files");
        return err_remedy(e, FULL_REMEDY);
    }
    if (disk.f_blocks == 0 || (available >= reserve && available - reserve >= bytes))
        return 0;
    err_set(e, &ERR_DISK_FULL,
            "the image does not fit: its disk has %s left, and %s must stay free",
            units_size(available).text, units_size(reserve).text);
    return err_remedy(e, FULL_REMEDY);
}
