#include "cli/project/contents.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "tree/project/content_place.h"
#include "wire/baseline.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *pack_name(uint64_t pack)
{
    return mem_format(BASELINE_PACK_FORMAT, pack);
}

static int compare_digests(const void *a, const void *b)
{
    return memcmp(a, b, DIGEST_SIZE);
}

static const struct content_place *find(const struct content_index *index,
                                        const struct digest *digest)
{
    return index->count ? bsearch(digest, index->places, index->count, sizeof *index->places,
                                  compare_digests)
                        : NULL;
}

int contents_load(int dir_fd, struct content_index *out, struct err *e)
{
    AUTO_BUF struct buf bytes = {.max = MANIFEST_MAX_SIZE};
    if (file_read(dir_fd, BASELINE_INDEX, &bytes) < 0)
        return err_sys(e, "cannot read the project's baseline");
    out->count = bytes.len / sizeof *out->places;
    out->places = mem_resize(NULL, out->count + 1, sizeof *out->places);
    if (out->count)
        memcpy(out->places, bytes.data, out->count * sizeof *out->places);
    return 0;
}

static int cannot_write(struct err *e)
{
    return err_sys(e, "cannot write the project's baseline to HUTCH_HOME");
}

int contents_begin(struct contents_writer *w, int dir_fd, int earlier_fd, struct err *e)
{
    *w = (struct contents_writer){.dir_fd = dir_fd,
                                  .earlier_fd = earlier_fd,
                                  .pending.max = MIB(1),
                                  .digester = digester_new()};
    if (earlier_fd >= 0)
        contents_load(earlier_fd, &w->earlier, &(struct err){0});
    random_bytes(&w->pack, sizeof w->pack);
    AUTO_FREE char *name = pack_name(w->pack);
    w->pack_fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return w->pack_fd < 0 ? cannot_write(e) : 0;
}

static int flush(struct contents_writer *w, struct err *e)
{
    if (lseek(w->pack_fd, (off_t)w->written, SEEK_SET) < 0 ||
        fd_write_all(w->pack_fd, w->pending.data, w->pending.len) < 0)
        return cannot_write(e);
    w->written += w->pending.len;
    buf_consume(&w->pending, w->pending.len);
    return 0;
}

int contents_add(void *writer, struct slice bytes, struct err *e)
{
    struct contents_writer *w = writer;
    digester_add(&w->digester, bytes);
    if (w->pending.len >= w->pending.max / 2 && flush(w, e) < 0)
        return -1;
    return buf_append(&w->pending, bytes.ptr, bytes.len) ? 0 : cannot_write(e);
}

static bool share(struct contents_writer *w, uint64_t pack)
{
    for (size_t i = 0; i < w->shared_count; i++)
        if (w->shared[i] == pack)
            return true;
    AUTO_FREE char *name = pack_name(pack);
    if (w->shared_count == CONTENTS_MAX_SHARED ||
        linkat(w->earlier_fd, name, w->dir_fd, name, 0) < 0)
        return false;
    w->shared[w->shared_count++] = pack;
    return true;
}

void contents_end_one(struct contents_writer *w, struct manifest_entry *entry)
{
    entry->size = w->written + w->pending.len - w->start;
    entry->digest = digester_finish(&w->digester);
    w->digester = digester_new();
    struct content_place place = {entry->digest, w->pack, w->start};
    const struct content_place *earlier = find(&w->earlier, &entry->digest);
    if (earlier && share(w, earlier->pack)) {
        place = *earlier;
        w->written = min_u64(w->written, w->start);
        w->pending.len = w->start - w->written;
    }
    w->start = w->written + w->pending.len;
    struct content_index *index = &w->index;
    if (index->count == index->capacity) {
        index->capacity = max_u64(2 * index->capacity, 256);
        index->places = mem_resize(index->places, index->capacity, sizeof place);
    }
    index->places[index->count++] = place;
}

int contents_finish(struct contents_writer *w, struct err *e)
{
    const struct content_index *index = &w->index;
    if (flush(w, e) < 0)
        return -1;
    if (index->count)
        qsort(index->places, index->count, sizeof *index->places, compare_digests);
    if (ftruncate(w->pack_fd, (off_t)w->written) < 0 ||
        file_create(w->dir_fd, BASELINE_INDEX, 0600,
                    slice_of(index->places, index->count * sizeof *index->places)) < 0)
        return cannot_write(e);
    return 0;
}

void contents_writer_free(struct contents_writer *w)
{
    if (w->pending.max)
        fd_drop(&w->pack_fd);
    buf_free(&w->pending);
    free(w->index.places);
    free(w->earlier.places);
}

int contents_copy_from(int fd, uint64_t offset, const struct manifest_entry *entry, int out_fd,
                       struct err *e)
{
    struct digester d = digester_new();
    uint8_t piece[32 * 1024];
    ssize_t n;
    for (uint64_t at = 0; at < entry->size; at += (uint64_t)n) {
        n = pread(fd, piece, min_u64(sizeof piece, entry->size - at), (off_t)(offset + at));
        if (n <= 0)
            break;
        digester_add(&d, slice_of(piece, (size_t)n));
        if (fd_write_all(out_fd, piece, (size_t)n) < 0)
            return err_sys(e, "cannot copy %s within HUTCH_HOME", entry->path);
    }
    struct digest found = digester_finish(&d);
    if (digest_equals(&found, &entry->digest))
        return 0;
    err_set(e, &ERR_IO, "the copy of %s in HUTCH_HOME is damaged", entry->path);
    return err_remedy(e, "Take the other files by naming their paths.");
}

int contents_copy(int dir_fd, const struct content_index *index, const struct manifest_entry *entry,
                  int out_fd, struct err *e)
{
    const struct content_place *place = find(index, &entry->digest);
    if (!place)
        return err_set(e, &ERR_NOT_FOUND, "the baseline has no copy of %s", entry->path);
    AUTO_FREE char *name = pack_name(place->pack);
    AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
    return contents_copy_from(fd, place->offset, entry, out_fd, e);
}
