#include "base/checksum.h"

#include "base/mem.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { BLOCK = 4096, CHUNK = 64 * BLOCK };

static struct checksum canonical(XXH128_hash_t hash)
{
    XXH128_canonical_t bytes;
    XXH128_canonicalFromHash(&bytes, hash);
    struct checksum sum;
    memcpy(sum.bytes, bytes.digest, sizeof sum.bytes);
    return sum;
}

struct checksum checksum_of(struct slice bytes)
{
    return canonical(XXH3_128bits(bytes.ptr, bytes.len));
}

static void add_number(XXH3_state_t *state, off_t number)
{
    uint64_t ordered = htobe64((uint64_t)number);
    XXH3_128bits_update(state, &ordered, sizeof ordered);
}

static void add_blocks(XXH3_state_t *state, const uint8_t *chunk, size_t len, off_t place)
{
    for (size_t at = 0; at < len; at += BLOCK) {
        size_t size = min_u64(BLOCK, len - at);
        if (slice_is_zeros(slice_of(chunk + at, size)))
            continue;
        add_number(state, place + (off_t)at);
        XXH3_128bits_update(state, chunk + at, size);
    }
}

int checksum_of_file(int fd, struct checksum *out)
{
    struct stat st;
    if (fstat(fd, &st) < 0)
        return -1;
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    add_number(&state, st.st_size);
    AUTO_FREE uint8_t *chunk = mem_zalloc(CHUNK);
    for (off_t at = 0; at < st.st_size; at += CHUNK) {
        at = lseek(fd, at, SEEK_DATA);
        if (at < 0 && errno == ENXIO)
            break;
        if (at < 0)
            return -1;
        at -= at % BLOCK;
        size_t len = min_u64(CHUNK, (uint64_t)(st.st_size - at));
        errno = EIO;
        if (pread(fd, chunk, len, at) != (ssize_t)len)
            return -1;
        add_blocks(&state, chunk, len, at);
    }
    *out = canonical(XXH3_128bits_digest(&state));
    return 0;
}

bool checksum_equals(const struct checksum *a, const struct checksum *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

struct checksum_text checksum_format(struct checksum sum)
{
    struct checksum_text out;
    for (size_t i = 0; i < sizeof sum.bytes; i++)
        snprintf(out.text + 2 * i, 3, "%02x", sum.bytes[i]);
    return out;
}
