#include "image/packer.h"

#include "base/fd.h"
#include "image/link.h"
#include "image/traits.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum { CHUNK = 128 * 1024, PATIENCE_MS = 1000 };

/* The reader may be slow, and the daemon should not take that for a helper that hangs. */
static int send_all(struct packer *p, struct err *e)
{
    fd_set_nonblocking(*p->fd);
    while (p->unsent.len) {
        if (fd_flush(*p->fd, &p->unsent) < 0)
            return err_set(e, &ERR_IO, "write the archive: %m");
        if (p->unsent.len && (link_wait(*p->fd, POLLOUT, PATIENCE_MS, e) < 0 ||
                              link_progress(p->what, p->size, 0, e) < 0))
            return -1;
    }
    return 0;
}

static int compress_all(struct packer *p, bool is_last, struct err *e)
{
    if (!p->gzip) {
        p->gzip = mem_zalloc(sizeof *p->gzip);
        /* A build waits for this at every step. */
        if (deflateInit2(p->gzip, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY))
            return err_sys(e, "start zlib");
    }
    p->gzip->next_in = p->unsent.data;
    p->gzip->avail_in = (uInt)p->unsent.len;
    static uint8_t packed[CHUNK];
    do {
        p->gzip->next_out = packed;
        p->gzip->avail_out = sizeof packed;
        deflate(p->gzip, is_last ? Z_FINISH : Z_NO_FLUSH);
        if (blob_write(p->gzipped, slice_of(packed, sizeof packed - p->gzip->avail_out), e) < 0)
            return -1;
    } while (p->gzip->avail_out == 0);
    return 0;
}

static int flush(struct packer *p, bool is_last, struct err *e)
{
    if ((p->fd && send_all(p, e) < 0) || (p->gzipped && compress_all(p, is_last, e) < 0))
        return -1;
    buf_consume(&p->unsent, p->unsent.len);
    return link_progress(p->what, p->size, 0, e);
}

int packer_flush(struct packer *p, struct err *e)
{
    return flush(p, false, e);
}

static int put(struct packer *p, struct slice bytes, struct err *e)
{
    if (p->hashed)
        hasher_add(&p->hasher, bytes);
    p->size += bytes.len;
    p->unsent.max = CHUNK;
    for (struct slice part; bytes.len;) {
        slice_take(&bytes, min_u64(bytes.len, CHUNK - p->unsent.len), &part);
        buf_append(&p->unsent, part.ptr, part.len);
        if (p->unsent.len == CHUNK && flush(p, false, e) < 0)
            return -1;
    }
    return 0;
}

int packer_header(struct packer *p, const struct tar_entry *entry, struct err *e)
{
    AUTO_BUF struct buf header = {.max = TAR_MAX_HEADER + READING_MAX_XATTRS};
    if (!tar_put_header(&header, entry))
        return err_set(e, &ERR_TOO_LARGE, "a path is too long for an image: %.200s", entry->path);
    return put(p, buf_slice(&header), e);
}

static int pad(struct packer *p, uint64_t content_size, struct err *e)
{
    AUTO_BUF struct buf zeros = {.max = TAR_BLOCK};
    tar_put_padding(&zeros, content_size);
    return put(p, buf_slice(&zeros), e);
}

int packer_member(struct packer *p, struct tar_entry entry, struct slice content, struct err *e)
{
    entry.size = content.len;
    if (packer_header(p, &entry, e) < 0 || put(p, content, e) < 0)
        return -1;
    return pad(p, content.len, e);
}

int packer_copy(struct packer *p, struct reading *from, uint64_t size, struct hasher *also,
                struct err *e)
{
    static uint8_t chunk[CHUNK];
    for (uint64_t left = size; left;) {
        ssize_t n = reading_next(from, chunk, min_u64(left, sizeof chunk), e);
        if (n < 0)
            return -1;
        if (n == 0)
            return err_set(e, &ERR_IO, "%.300s is shorter than it was", from->path);
        if (also)
            hasher_add(also, slice_of(chunk, (size_t)n));
        if (put(p, slice_of(chunk, (size_t)n), e) < 0)
            return -1;
        left -= (uint64_t)n;
    }
    return pad(p, size, e);
}

bool packer_takes(mode_t mode)
{
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode);
}

struct tar_entry packer_describe(const char *path, const struct stat *st)
{
    enum tar_type other = S_ISLNK(st->st_mode) ? TAR_SYMLINK : TAR_SPECIAL;
    return (struct tar_entry){
        .type = S_ISREG(st->st_mode) ? TAR_FILE : (S_ISDIR(st->st_mode) ? TAR_DIRECTORY : other),
        .path = path,
        .mode = st->st_mode & 07777,
        .size = S_ISREG(st->st_mode) ? (uint64_t)st->st_size : 0,
        .mtime = st->st_mtim,
        /* Where a box's disk cannot map ids, they are stored within its range. */
        .uid = st->st_uid & TRAITS_MAX_ID,
        .gid = st->st_gid & TRAITS_MAX_ID,
    };
}

/* The path under which this file has been added already, or NULL. */
static const char *first_name(struct packer *p, const char *path, const struct stat *st)
{
    if (!S_ISREG(st->st_mode) || st->st_nlink < 2)
        return NULL;
    char key[40];
    snprintf(key, sizeof key, "%jx:%jx", (uintmax_t)st->st_dev, (uintmax_t)st->st_ino);
    if (!p->first_names)
        p->first_names = json_object();
    const char *known = json_string_value(json_object_get(p->first_names, key));
    if (!known)
        json_object_set_new(p->first_names, key, json_string_nocheck(path));
    return known;
}

int packer_add(struct packer *p, const struct sighting *file, const char *path, struct err *e)
{
    const struct stat *st = &file->st;
    AUTO_FREE char *slashed = S_ISDIR(st->st_mode) ? mem_format("%s/", path) : NULL;
    struct tar_entry entry = packer_describe(slashed ? slashed : path, st);
    char target[PATH_MAX];
    if ((entry.link = first_name(p, path, st))) {
        entry.type = TAR_HARDLINK;
        entry.size = 0;
    } else if (entry.type == TAR_SYMLINK) {
        if (sighting_read_link(file, path, target, e) < 0)
            return -1;
        entry.link = target;
    }
    if (entry.type != TAR_FILE && entry.type != TAR_DIRECTORY)
        return packer_header(p, &entry, e);
    if (entry.size > BLOB_MAX_SIZE)
        return err_set(e, &ERR_TOO_LARGE, "/%.300s is too large for an image", path);
    AUTO_READING struct reading content = READING_INIT;
    AUTO_BUF struct buf xattrs = {0};
    if (reading_open(&content, file, path, e) < 0 || reading_xattrs(&content, &xattrs, e) < 0)
        return -1;
    entry.xattrs = buf_slice(&xattrs);
    return packer_header(p, &entry, e) < 0 ? -1 : packer_copy(p, &content, entry.size, NULL, e);
}

int packer_finish(struct packer *p, struct err *e)
{
    AUTO_BUF struct buf end = {.max = KIB(1)};
    tar_put_end(&end);
    return put(p, buf_slice(&end), e) < 0 ? -1 : flush(p, true, e);
}

void packer_free(struct packer *p)
{
    if (p->gzip)
        deflateEnd(p->gzip);
    mem_drop(&p->gzip);
    hasher_free(&p->hasher);
    buf_free(&p->unsent);
    json_decrefp(&p->first_names);
}
