#include "tree/project/archive.h"

#include "base/mem.h"
#include "wire/tar.h"

#include <errno.h>
#include <unistd.h>

static int send_down_to(struct archive *a, size_t most, struct err *e)
{
    while (a->pending.len > most) {
        size_t len = min_u64(a->pending.len, ARCHIVE_PIECE);
        if (a->send(a->context, slice_of(a->pending.data, len), e) < 0)
            return -1;
        buf_consume(&a->pending, len);
    }
    return 0;
}

static int make_room(struct archive *a, struct err *e)
{
    a->pending.max = (size_t)4 * ARCHIVE_PIECE;
    return send_down_to(a, ARCHIVE_PIECE, e);
}

static int put_header(struct archive *a, struct tar_entry entry, const struct stat *st,
                      struct err *e)
{
    entry.mode = st->st_mode & 0777;
    entry.mtime = st->st_mtim;
    if (make_room(a, e) < 0)
        return -1;
    if (!tar_put_header(&a->pending, &entry))
        return err_set(e, &ERR_TOO_LARGE, "a path is too long: %s", entry.path);
    return 0;
}

int archive_put_directory(struct archive *a, const char *path, const struct stat *st, struct err *e)
{
    return put_header(a, (struct tar_entry){.type = TAR_DIRECTORY, .path = path}, st, e);
}

int archive_put_link(struct archive *a, const char *path, const char *target, const struct stat *st,
                     struct err *e)
{
    return put_header(a, (struct tar_entry){.type = TAR_SYMLINK, .path = path, .link = target}, st,
                      e);
}

int archive_put_bytes(struct archive *a, const char *path, struct slice content, struct err *e)
{
    const struct tar_entry entry = {.type = TAR_FILE, .path = path, .size = content.len};
    if (put_header(a, entry, &(struct stat){.st_mode = 0644, .st_mtime = time(NULL)}, e) < 0)
        return -1;
    for (struct slice part; content.len;) {
        if (make_room(a, e) < 0)
            return -1;
        slice_take(&content, min_u64(content.len, ARCHIVE_PIECE), &part);
        buf_append(&a->pending, part.ptr, part.len);
    }
    tar_put_padding(&a->pending, entry.size);
    return 0;
}

int archive_put_file(struct archive *a, const char *path, int fd, const struct stat *st,
                     byte_sink *also, void *context, struct err *e)
{
    const struct tar_entry entry = {.type = TAR_FILE, .path = path, .size = (uint64_t)st->st_size};
    if (put_header(a, entry, st, e) < 0)
        return -1;
    for (uint64_t at = 0; at < entry.size;) {
        if (make_room(a, e) < 0)
            return -1;
        size_t wanted = min_u64(entry.size - at, ARCHIVE_PIECE);
        uint8_t *room = buf_reserve(&a->pending, wanted);
        ssize_t n = TEMP_FAILURE_RETRY(pread(fd, room, wanted, (off_t)at));
        if (n < 0)
            return err_file(e, "cannot read %s", path);
        if (n == 0) {
            err_set(e, &ERR_CONFLICT, "%s shrank while it was read", path);
            return err_remedy(e, "Try again once nothing is writing to it.");
        }
        if (also && also(context, slice_of(room, (size_t)n), e) < 0)
            return -1;
        a->pending.len += (size_t)n;
        at += (uint64_t)n;
    }
    tar_put_padding(&a->pending, entry.size);
    return 0;
}

int archive_flush(struct archive *a, struct err *e)
{
    return send_down_to(a, 0, e);
}

int archive_finish(struct archive *a, struct err *e)
{
    if (make_room(a, e) < 0)
        return -1;
    tar_put_end(&a->pending);
    return archive_flush(a, e);
}

void archive_free(struct archive *a)
{
    buf_free(&a->pending);
}
