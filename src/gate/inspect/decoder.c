#include "gate/inspect/decoder.h"

#include "base/mem.h"
#include "gate/inspect/scrub.h"

#include <brotli/decode.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { ZSTD_WINDOW_BITS = 23, GZIP_WRAPPER = 16, ZSTD_BESIDE_WINDOW = 384 * 1024 };

/* Each library's state is made at the first byte of input. */
struct decoder {
    enum coding coding;
    bool started, midway;
    bool drained; /* zstd fails if it is asked too often with no input */
    z_stream zlib;
    BrotliDecoderState *brotli;
    ZSTD_DCtx *zstd;
    size_t brotli_size;
    uint64_t made;
};

static uint8_t scratch[SCRUB_PIECE];

enum coding coding_named(struct slice name)
{
    static const struct {
        const char *name;
        enum coding coding;
    } known[] = {
        {"gzip", CODING_GZIP},
        {"x-gzip", CODING_GZIP},
        {"deflate", CODING_DEFLATE},
        {"br", CODING_BROTLI},
        {"zstd", CODING_ZSTD},
        {"identity", CODING_IDENTITY},
        {"", CODING_IDENTITY},
        /* What misconfigured servers say of plain bodies, and clients ignore. */
        {"none", CODING_IDENTITY},
        {"utf-8", CODING_IDENTITY},
    };
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (slice_equals_nocase(name, known[i].name))
            return known[i].coding;
    return CODING_UNKNOWN;
}

struct decoder *decoder_new(enum coding coding)
{
    struct decoder *decoder = mem_zalloc(sizeof *decoder);
    decoder->coding = coding;
    decoder->drained = true;
    return decoder;
}

static void *brotli_allocate(void *context, size_t size)
{
    void *memory = malloc(size);
    ((struct decoder *)context)->brotli_size += malloc_usable_size(memory);
    return memory;
}

static void brotli_release(void *context, void *memory)
{
    ((struct decoder *)context)->brotli_size -= malloc_usable_size(memory);
    free(memory);
}

static bool start(struct decoder *decoder, uint8_t first)
{
    bool has_zlib_header = (first & 0x8f) == Z_DEFLATED;
    switch (decoder->coding) {
    case CODING_GZIP:
        return inflateInit2(&decoder->zlib, MAX_WBITS + GZIP_WRAPPER) == Z_OK;
    case CODING_DEFLATE:
        return inflateInit2(&decoder->zlib, has_zlib_header ? MAX_WBITS : -MAX_WBITS) == Z_OK;
    case CODING_RAW_DEFLATE:
        return inflateInit2(&decoder->zlib, -MAX_WBITS) == Z_OK;
    case CODING_BROTLI:
        decoder->brotli = BrotliDecoderCreateInstance(brotli_allocate, brotli_release, decoder);
        return decoder->brotli != NULL;
    case CODING_ZSTD:
        decoder->zstd = ZSTD_createDCtx();
        return decoder->zstd && !ZSTD_isError(ZSTD_DCtx_setParameter(
                                    decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS));
    default:
        return false;
    }
}

static bool run_zlib(struct decoder *decoder, struct slice *in, size_t *made)
{
    z_stream *stream = &decoder->zlib;
    stream->next_in = in->ptr;
    stream->avail_in = (uInt)min_u64(in->len, UINT_MAX);
    stream->next_out = scratch;
    stream->avail_out = sizeof scratch;
    int result = inflate(stream, Z_SYNC_FLUSH);
    *in = slice_of(stream->next_in, in->len - (size_t)(stream->next_in - in->ptr));
    *made = sizeof scratch - stream->avail_out;
    decoder->midway = result != Z_STREAM_END;
    if (decoder->midway)
        return result == Z_OK || (result == Z_BUF_ERROR && !in->len);
    /* Another stream may follow. On a WebSocket it may refer back to this one. */
    bool keeps_window = decoder->coding == CODING_RAW_DEFLATE;
    return (keeps_window ? inflateResetKeep(stream) : inflateReset(stream)) == Z_OK;
}

static bool run_brotli(struct decoder *decoder, struct slice *in, size_t *made)
{
    uint8_t *next = scratch;
    size_t room = sizeof scratch;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(decoder->brotli, &in->len, &in->ptr, &room, &next, NULL);
    *made = sizeof scratch - room;
    decoder->midway = result != BROTLI_DECODER_RESULT_SUCCESS;
    return decoder->midway ? result != BROTLI_DECODER_RESULT_ERROR : *made || !in->len;
}

static bool run_zstd(struct decoder *decoder, struct slice *in, size_t *made)
{
    ZSTD_inBuffer input = {in->ptr, in->len, 0};
    ZSTD_outBuffer output = {scratch, sizeof scratch, 0};
    size_t result = ZSTD_decompressStream(decoder->zstd, &output, &input);
    *in = slice_of(in->ptr + input.pos, in->len - input.pos);
    *made = output.pos;
    decoder->midway = result != 0;
    return !ZSTD_isError(result);
}

int decoder_take(struct decoder *decoder, struct slice *in, struct slice *piece)
{
    if (!in->len && decoder->drained)
        return 0;
    if (!decoder->started && !start(decoder, in->ptr[0]))
        return -1;
    decoder->started = true;
    size_t made = 0;
    do {
        bool sound = decoder->zstd     ? run_zstd(decoder, in, &made)
                     : decoder->brotli ? run_brotli(decoder, in, &made)
                                       : run_zlib(decoder, in, &made);
        if (!sound)
            return -1;
    } while (!made && in->len);
    decoder->drained = !made || !decoder->midway;
    decoder->made += made;
    *piece = slice_of(scratch, made);
    return made > 0;
}

bool decoder_is_whole(const struct decoder *decoder)
{
    return !decoder->midway;
}

size_t decoder_size(const struct decoder *decoder)
{
    /* zstd allocates its whole window at once, but touches only as much as it has made. */
    if (decoder->zstd)
        return min_u64(ZSTD_sizeof_DCtx(decoder->zstd), decoder->made + ZSTD_BESIDE_WINDOW);
    return decoder->brotli_size;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->zlib.state)
        inflateEnd(&decoder->zlib);
    if (decoder->brotli)
        BrotliDecoderDestroyInstance(decoder->brotli);
    ZSTD_freeDCtx(decoder->zstd);
    free(decoder);
}
