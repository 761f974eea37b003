#include "image/inflow.h"

#include "base/mem.h"
#include "base/units.h"
#include "image/link.h"

#include <archive.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

#define FREE_BYTES GIB(2)
#define MOST_BYTES GIB(256)

enum { CHUNK = 128 * 1024, MOST_RATIO = 200, MAGIC_SIZE = 10 };

struct inflow {
    int fd;
    struct inflow_options options;
    enum compression compression;
    struct slice unread; /* in `given` */
    bool mid_frame;
    z_stream gzip;
    ZSTD_DStream *zstd;
    struct archive *other;
    struct err failure; /* of a read on behalf of `other` */
    struct hasher given_hasher, plain_hasher;
    uint64_t given_size, plain_size;
    uint8_t given[CHUNK], plain[CHUNK];
};

uint64_t inflow_allowance(uint64_t size)
{
    return min_u64(FREE_BYTES + MOST_RATIO * min_u64(size, MOST_BYTES), MOST_BYTES);
}

int inflow_spend(uint64_t *allowed, uint64_t bytes, struct err *e)
{
    if (bytes > *allowed)
        return err_set(e, &ERR_BAD_IMAGE,
                       "it expands beyond the limit: %s plus %d times its own size, and %s at most",
                       units_size(FREE_BYTES).text, MOST_RATIO, units_size(MOST_BYTES).text);
    *allowed -= bytes;
    return 0;
}

/* Adds to what is unread, which must be nothing or all that was read so far. */
static ssize_t read_given(struct inflow *in, struct err *e)
{
    const struct inflow_options *o = &in->options;
    uint8_t *to = in->given + in->unread.len;
    size_t room = CHUNK - in->unread.len;
    ssize_t n;
    do {
        if (link_progress(o->what, in->given_size, o->size, e) < 0 ||
            (!o->size && link_wait(in->fd, POLLIN, -1, e) < 0))
            return -1;
        n = o->size ? pread(in->fd, to, min_u64(room, o->size - in->given_size),
                            (off_t)(o->offset + in->given_size))
                    : read(in->fd, to, room);
    } while (n < 0 && (errno == EINTR || errno == EAGAIN));
    if (n < 0)
        return err_set(e, &ERR_IO, "read the archive: %m");
    if (o->hashed)
        hasher_add(&in->given_hasher, slice_of(to, (size_t)n));
    in->given_size += (uint64_t)n;
    in->unread = slice_of(in->given, in->unread.len + (size_t)n);
    return n;
}

static int take_given(struct inflow *in, struct slice *out, struct err *e)
{
    if (in->unread.len == 0 && read_given(in, e) < 0)
        return -1;
    slice_take(&in->unread, in->unread.len, out);
    return 0;
}

static la_ssize_t feed_other(struct archive *a, void *context, const void **bytes)
{
    (void)a;
    struct inflow *in = context;
    struct slice next;
    if (take_given(in, &next, &in->failure) < 0)
        return -1;
    *bytes = next.ptr;
    return (la_ssize_t)next.len;
}

static int damaged(const char *why, struct err *e)
{
    return err_set(e, &ERR_BAD_IMAGE, "its compressed data is damaged: %s",
                   why ? why : "cut short");
}

static int other_failed(struct inflow *in, struct err *e)
{
    if (!in->failure.kind)
        return damaged(archive_error_string(in->other), e);
    *e = in->failure;
    return -1;
}

static bool has_at(struct slice bytes, size_t offset, const char *magic)
{
    return bytes.len >= offset + strlen(magic) && !memcmp(bytes.ptr + offset, magic, strlen(magic));
}

static enum compression recognise(struct slice start)
{
    bool is_skippable = has_at(start, 1, "\x2a\x4d\x18") && (start.ptr[0] & 0xf0) == 0x50;
    if (has_at(start, 0, "\x1f\x8b\x08"))
        return COMPRESSION_GZIP;
    if (has_at(start, 0, "\x28\xb5\x2f\xfd") || is_skippable)
        return COMPRESSION_ZSTD;
    if (has_at(start, 0, "\3757zXZ") || (has_at(start, 0, "BZh") && has_at(start, 4, "1AY&SY")))
        return COMPRESSION_OTHER;
    return COMPRESSION_NONE;
}

static int start_decoder(struct inflow *in, struct err *e)
{
    struct archive_entry *entry;
    switch (in->compression) {
    case COMPRESSION_NONE:
        return 0;
    case COMPRESSION_GZIP:
        return inflateInit2(&in->gzip, MAX_WBITS + 16) == Z_OK ? 0 : err_sys(e, "start zlib");
    case COMPRESSION_ZSTD:
        return (in->zstd = ZSTD_createDStream()) ? 0 : err_sys(e, "start zstd");
    case COMPRESSION_OTHER:
        in->other = archive_read_new();
        archive_read_support_filter_xz(in->other);
        archive_read_support_filter_bzip2(in->other);
        archive_read_support_format_raw(in->other);
        if (archive_read_open(in->other, in, NULL, feed_other, NULL) != ARCHIVE_OK ||
            archive_read_next_header(in->other, &entry) != ARCHIVE_OK)
            return other_failed(in, e);
    }
    return 0;
}

struct inflow *inflow_open(int fd, const struct inflow_options *options, struct err *e)
{
    struct inflow *in = mem_zalloc(sizeof *in);
    in->fd = fd;
    in->options = *options;
    ssize_t n = 1;
    while (n > 0 && in->unread.len < MAGIC_SIZE)
        n = read_given(in, e);
    in->compression = recognise(in->unread);
    if (n < 0 || start_decoder(in, e) < 0)
        inflow_drop(&in);
    return in;
}

enum compression inflow_compression(const struct inflow *in)
{
    return in->compression;
}

static ssize_t step_gzip(struct inflow *in, struct err *e)
{
    z_stream *z = &in->gzip;
    if (!in->mid_frame) {
        /* Tape blocking pads with zeros. */
        while (in->unread.len && in->unread.ptr[0] == 0)
            slice_take(&in->unread, 1, &(struct slice){0});
        if (in->unread.len == 0)
            return 0;
        inflateReset(z);
    }
    z->next_in = in->unread.ptr;
    z->avail_in = (uInt)in->unread.len;
    z->next_out = in->plain;
    z->avail_out = CHUNK;
    int status = inflate(z, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return damaged(z->msg, e);
    in->unread = slice_of(z->next_in, z->avail_in);
    in->mid_frame = status != Z_STREAM_END;
    return CHUNK - z->avail_out;
}

static ssize_t step_zstd(struct inflow *in, struct err *e)
{
    ZSTD_inBuffer from = {in->unread.ptr, in->unread.len, 0};
    ZSTD_outBuffer to = {in->plain, CHUNK, 0};
    size_t wanted = ZSTD_decompressStream(in->zstd, &to, &from);
    if (ZSTD_isError(wanted))
        return damaged(ZSTD_getErrorName(wanted), e);
    slice_take(&in->unread, from.pos, &(struct slice){0});
    in->mid_frame = wanted != 0;
    return (ssize_t)to.pos;
}

static ssize_t decode(struct inflow *in, struct err *e)
{
    if (in->other) {
        la_ssize_t n = archive_read_data(in->other, in->plain, CHUNK);
        return n < 0 ? other_failed(in, e) : n;
    }
    for (;;) {
        if (in->unread.len == 0 && read_given(in, e) < 0)
            return -1;
        bool at_end = in->unread.len == 0;
        if (at_end && !in->mid_frame)
            return 0;
        ssize_t n = in->zstd ? step_zstd(in, e) : step_gzip(in, e);
        if (n != 0)
            return n;
        if (at_end && in->mid_frame)
            return damaged(NULL, e);
    }
}

static bool passes_as_given(const struct inflow *in)
{
    return in->compression == COMPRESSION_NONE || (in->options.keeps_usual && !in->other);
}

int inflow_read(struct inflow *in, struct slice *out, struct err *e)
{
    const struct inflow_options *o = &in->options;
    if (passes_as_given(in))
        return take_given(in, out, e);
    ssize_t n = decode(in, e);
    if (n < 0 || link_progress(o->what, in->given_size, o->size, e) < 0)
        return -1;
    *out = slice_of(in->plain, (size_t)n);
    if (o->hashed)
        hasher_add(&in->plain_hasher, *out);
    in->plain_size += out->len;
    if (o->allowed)
        return inflow_spend(o->allowed, out->len, e);
    return inflow_spend(&(uint64_t){inflow_allowance(max_u64(o->size, in->given_size))},
                        in->plain_size, e);
}

int inflow_finish(struct inflow *in, struct inflow_sums *out, struct err *e)
{
    for (struct slice rest = {.len = 1}; rest.len;)
        if (inflow_read(in, &rest, e) < 0)
            return -1;
    bool same = passes_as_given(in);
    out->given = hasher_finish(&in->given_hasher);
    out->plain = same ? out->given : hasher_finish(&in->plain_hasher);
    out->given_size = in->given_size;
    out->plain_size = same ? in->given_size : in->plain_size;
    return 0;
}

void inflow_drop(struct inflow **inflow)
{
    struct inflow *in = *inflow;
    if (!in)
        return;
    if (in->compression == COMPRESSION_GZIP)
        inflateEnd(&in->gzip);
    ZSTD_freeDStream(in->zstd);
    archive_read_free(in->other);
    hasher_free(&in->given_hasher);
    hasher_free(&in->plain_hasher);
    mem_drop(inflow);
}
