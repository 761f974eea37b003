#include "guest/ring.h"

#include "base/mem.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t total_size;

uint64_t rings_total_size(void)
{
    return total_size;
}

static size_t before_wrap(const struct ring *r, uint64_t offset, size_t max)
{
    return min_u64(max, r->size - offset % r->size);
}

static void advance(struct ring *r, size_t len)
{
    r->end += len;
    r->start = r->end - min_u64(r->end - r->start, r->size);
}

bool ring_resize(struct ring *r, size_t size)
{
    uint64_t start = r->end - min_u64(r->end - r->start, size);
    struct ring resized = {.size = size, .start = start, .end = start};
    if (size) {
        resized.data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (resized.data == MAP_FAILED)
            return false;
        madvise(resized.data, size, MADV_DONTFORK);
        while (resized.end < r->end)
            ring_append(&resized, ring_peek(r, resized.end, size));
    }
    if (r->size)
        munmap(r->data, r->size);
    total_size = total_size - r->size + size;
    *r = resized;
    return true;
}

void ring_append(struct ring *r, struct slice bytes)
{
    for (struct slice piece; bytes.len;) {
        slice_take(&bytes, before_wrap(r, r->end, bytes.len), &piece);
        memcpy(r->data + r->end % r->size, piece.ptr, piece.len);
        advance(r, piece.len);
    }
}

ssize_t ring_read_from(struct ring *r, int fd, size_t max)
{
    ssize_t n = read(fd, r->data + r->end % r->size, before_wrap(r, r->end, max));
    if (n > 0)
        advance(r, (size_t)n);
    return n;
}

struct slice ring_peek(const struct ring *r, uint64_t offset, size_t max)
{
    if (offset == r->end)
        return slice_str("");
    return slice_of(r->data + offset % r->size,
                    before_wrap(r, offset, min_u64(max, r->end - offset)));
}
