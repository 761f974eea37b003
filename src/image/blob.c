#include "image/blob.h"

#include "base/fd.h"
#include "base/random.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROOM_STEP = 1024 * 1024, OPEN_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

bool blob_exists(const struct store *store, const struct digest *d, uint64_t size)
{
    struct stat st;
    return fstatat(store->blobs_fd, d->hex, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) &&
           (uint64_t)st.st_size == size;
}

int blob_open(const struct store *store, const struct digest *d, struct err *e)
{
    int fd = openat(store->blobs_fd, d->hex, O_RDONLY | OPEN_FLAGS);
    if (fd >= 0)
        return fd;
    if (errno != ENOENT)
        return store_error(e, "open sha256:%s", d->hex);
    err_set(e, &ERR_NO_IMAGE, "the image store lacks sha256:%s", d->hex);
    return err_remedy(e, "Pull, import or build the image again.");
}

bool blob_is_intact(int fd, const struct digest *d)
{
    struct hasher hasher = {0};
    uint8_t chunk[64 * 1024];
    ssize_t n;
    for (off_t at = 0; (n = pread(fd, chunk, sizeof chunk, at)) > 0; at += n)
        hasher_add(&hasher, slice_of(chunk, (size_t)n));
    struct digest found = hasher_finish(&hasher);
    return digest_matches(&found, d);
}

int blob_mismatch(const struct digest *expected, uint64_t expected_size, const struct digest *found,
                  uint64_t found_size, struct err *e)
{
    return err_set(e, &ERR_BAD_IMAGE,
                   "wrong digest: expected sha256:%s (%" PRIu64 " bytes), but got sha256:%s "
                   "(%" PRIu64 " bytes)",
                   expected->hex, expected_size, found->hex, found_size);
}

int blob_damaged(const struct store *store, const struct digest *d, struct err *e)
{
    unlinkat(store->blobs_fd, d->hex, 0);
    err_set(e, &ERR_BAD_IMAGE, "the stored copy of sha256:%s no longer matches its digest", d->hex);
    return err_remedy(e, "Check the disk, then pull, import or build the image again.");
}

int blob_read(const struct store *store, const struct digest *d, struct buf *out, struct err *e)
{
    AUTO_FD int fd = blob_open(store, d, e);
    if (fd < 0)
        return -1;
    size_t start = out->len;
    ssize_t n;
    while ((n = fd_read_into(fd, out, KIB(64))) > 0)
        continue;
    if (n < 0 && errno == ENOBUFS)
        return err_set(e, &ERR_BAD_IMAGE, "the document sha256:%s is larger than %s", d->hex,
                       units_size(out->max).text);
    if (n < 0)
        return store_error(e, "read sha256:%s", d->hex);
    struct digest found = digest_bytes(slice_of(buf_str(out) + start, out->len - start));
    return digest_matches(&found, d) ? 0 : blob_damaged(store, d, e);
}

int blob_put(const struct store *store, struct slice bytes, struct digest *out, struct err *e)
{
    AUTO_BLOB struct blob_writer w = {0};
    if (blob_begin(&w, store, e) < 0 || blob_write(&w, bytes, e) < 0)
        return -1;
    return blob_finish(&w, out, e);
}

int blob_begin(struct blob_writer *w, const struct store *store, struct err *e)
{
    *w = (struct blob_writer){.store = store, .max_size = BLOB_MAX_SIZE};
    char random[17];
    random_hex(random, sizeof random);
    snprintf(w->name, sizeof w->name, "%s" BLOB_PARTIAL, random);
    w->fd = openat(store->blobs_fd, w->name, O_RDWR | O_CREAT | O_EXCL | OPEN_FLAGS, 0600);
    return w->fd < 0 ? store_error(e, "write to the image store") : 0;
}

/* The job that had the lock before may have renamed or removed the file. */
static int lock_partial(struct blob_writer *w, struct err *e)
{
    for (;;) {
        AUTO_FD int fd = openat(w->store->blobs_fd, w->name, O_RDWR | O_CREAT | OPEN_FLAGS, 0600);
        if (fd < 0)
            return store_error(e, "write to the image store");
        if (flock(fd, LOCK_EX | LOCK_NB) < 0)
            return errno == EWOULDBLOCK ? BLOB_BUSY : store_error(e, "lock a blob");
        struct stat held, named;
        if (fstat(fd, &held) == 0 &&
            fstatat(w->store->blobs_fd, w->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
            held.st_ino == named.st_ino) {
            w->fd = fd_take(&fd);
            return 0;
        }
    }
}

static int hash_partial(struct blob_writer *w, struct err *e)
{
    uint8_t chunk[64 * 1024];
    for (ssize_t n; (n = read(w->fd, chunk, sizeof chunk)) != 0;) {
        if (n < 0)
            return store_error(e, "read what was fetched before");
        hasher_add(&w->hasher, slice_of(chunk, (size_t)n));
        w->size += (uint64_t)n;
    }
    return w->size > w->max_size ? blob_restart(w, e) : 0;
}

int blob_resume(struct blob_writer *w, const struct store *store, const struct digest *d,
                uint64_t size, struct err *e)
{
    *w = (struct blob_writer){
        .store = store, .fd = -1, .is_expected = true, .expected = *d, .max_size = size};
    snprintf(w->name, sizeof w->name, "%s" BLOB_PARTIAL, d->hex);
    int status = blob_exists(store, d, size) ? 0 : lock_partial(w, e);
    if (status != 0)
        return status;
    if (w->fd < 0 || blob_exists(store, d, size)) {
        w->is_expected = false;
        blob_drop(w);
        return 1;
    }
    return hash_partial(w, e) < 0 ? -1 : store_check_room(store, size - w->size, e);
}

int blob_write(struct blob_writer *w, struct slice bytes, struct err *e)
{
    if (bytes.len > w->max_size - w->size && w->is_expected)
        return err_set(e, &ERR_BAD_IMAGE, "sha256:%s is longer than the stated %" PRIu64 " bytes",
                       w->expected.hex, w->max_size);
    if (bytes.len > w->max_size - w->size)
        return err_set(e, &ERR_BAD_IMAGE, "a layer is larger than the limit of %s",
                       units_size(w->max_size).text);
    if (w->size + bytes.len > w->checked_size) {
        if (store_check_room(w->store, bytes.len, e) < 0)
            return -1;
        w->checked_size = w->size + ROOM_STEP;
    }
    if (fd_write_all(w->fd, bytes.ptr, bytes.len) < 0)
        return store_error(e, "write to the image store");
    hasher_add(&w->hasher, bytes);
    w->size += bytes.len;
    return 0;
}

int blob_restart(struct blob_writer *w, struct err *e)
{
    hasher_free(&w->hasher);
    w->size = w->checked_size = 0;
    if (ftruncate(w->fd, 0) < 0 || lseek(w->fd, 0, SEEK_SET) < 0)
        return store_error(e, "write to the image store");
    return 0;
}

int blob_finish(struct blob_writer *w, struct digest *out, struct err *e)
{
    struct digest found = hasher_finish(&w->hasher);
    uint64_t size = w->size;
    if (w->is_expected && (size != w->max_size || !digest_matches(&found, &w->expected))) {
        if (blob_restart(w, e) < 0)
            return -1;
        return blob_mismatch(&w->expected, w->max_size, &found, size, e);
    }
    int blobs_fd = w->store->blobs_fd;
    if (fsync(w->fd) < 0 || renameat(blobs_fd, w->name, blobs_fd, found.hex) < 0)
        return store_error(e, "keep sha256:%s", found.hex);
    fd_drop(&w->fd);
    if (fsync(blobs_fd) < 0)
        return store_error(e, "keep sha256:%s", found.hex);
    if (out)
        *out = found;
    return 0;
}

void blob_drop(struct blob_writer *w)
{
    if (!w->store)
        return;
    if (w->fd >= 0 && (!w->is_expected || w->size == 0))
        unlinkat(w->store->blobs_fd, w->name, 0);
    fd_drop(&w->fd);
    hasher_free(&w->hasher);
    w->store = NULL;
}
