#include "image/memory/pieces.h"

#include "base/fd.h"
#include "image/link.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

enum { PAGE = 4096, LEVEL = 1, MAX_PACKED = ZSTD_COMPRESSBOUND(PIECE_SIZE) };

static char *name_piece(const char *folder, uint64_t offset)
{
    return mem_format("%s/%" PRIu64 ".zst", folder, offset / PIECE_SIZE);
}

int pieces_write(struct packer *p, const char *folder, int fd, uint64_t size, size_t *left,
                 struct err *e)
{
    AUTO_FREE uint8_t *plain = mem_zalloc(PIECE_SIZE), *packed = mem_zalloc(MAX_PACKED);
    for (uint64_t at = 0; at < size; at += PIECE_SIZE) {
        off_t data = lseek(fd, (off_t)at, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        if (data >= 0)
            at = (uint64_t)data - (uint64_t)data % PIECE_SIZE;
        size_t len = min_u64(PIECE_SIZE, size - at);
        if (at >= size || pread(fd, plain, len, (off_t)at) != (ssize_t)len)
            return err_set(e, &ERR_IO, "cannot read the snapshot's file for %s", folder);
        if (link_progress(p->what, p->size, 0, e) < 0)
            return -1;
        if (slice_is_zeros(slice_of(plain, len)))
            continue;
        if ((*left)-- == 0)
            return err_set(e, &ERR_TOO_LARGE, "the snapshot's memory is too large for an archive");
        size_t packed_len = ZSTD_compress(packed, MAX_PACKED, plain, len, LEVEL);
        if (ZSTD_isError(packed_len))
            return err_set(e, &ERR_INTERNAL, "zstd failed: %s", ZSTD_getErrorName(packed_len));
        AUTO_FREE char *name = name_piece(folder, at);
        struct tar_entry entry = {.type = TAR_FILE, .path = name, .mode = 0644};
        if (packer_member(p, entry, slice_of(packed, packed_len), e) < 0)
            return -1;
    }
    return 0;
}

bool pieces_exist(const struct bundle *b, const char *folder)
{
    AUTO_FREE char *start = mem_format("%s/", folder);
    return bundle_has_beneath(b, start);
}

static int write_pages(const struct bundle *b, int fd, uint64_t offset, struct slice bytes,
                       uint64_t *allowed, struct err *e)
{
    if (store_check_room(b->store, bytes.len, e) < 0)
        return -1;
    for (size_t start = 0, end = 0; start < bytes.len; start = end += PAGE) {
        while (end < bytes.len &&
               !slice_is_zeros(slice_of(bytes.ptr + end, min_u64(PAGE, bytes.len - end))))
            end += PAGE;
        size_t len = min_u64(end, bytes.len) - start;
        if (len && inflow_spend(allowed, len, e) < 0)
            return -1;
        if (len && (lseek(fd, (off_t)(offset + start), SEEK_SET) < 0 ||
                    fd_write_all(fd, bytes.ptr + start, len) < 0))
            return store_error(e, "write the snapshot's memory");
    }
    return 0;
}

int pieces_read(const struct bundle *b, const char *folder, int fd, uint64_t size,
                uint64_t *allowed, struct err *e)
{
    AUTO_FREE uint8_t *plain = mem_zalloc(PIECE_SIZE);
    AUTO_BUF struct buf packed = {.max = MAX_PACKED};
    if (ftruncate(fd, (off_t)size) < 0)
        return store_error(e, "write the snapshot's memory");
    for (uint64_t at = 0; at < size; at += PIECE_SIZE) {
        AUTO_FREE char *name = name_piece(folder, at);
        if (!json_object_get(b->members, name))
            continue;
        if (bundle_read(b, name, &packed, e) < 0 || link_progress(folder, at, size, e) < 0)
            return -1;
        size_t len = min_u64(PIECE_SIZE, size - at);
        if (ZSTD_decompress(plain, len, packed.data, packed.len) != len)
            return err_set(e, &ERR_BAD_IMAGE, "%s is damaged", name);
        if (write_pages(b, fd, at, slice_of(plain, len), allowed, e) < 0)
            return -1;
    }
    return 0;
}
