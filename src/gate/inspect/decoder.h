/* decoder.h: streaming decompression of hostile input, a bounded piece at a time. */
#pragma once

#include "base/buf.h"

enum coding {
    CODING_IDENTITY,
    CODING_GZIP,
    CODING_DEFLATE,     /* with zlib's wrapper or without: servers send both */
    CODING_RAW_DEFLATE, /* WebSocket's, which never ends */
    CODING_BROTLI,      /* windows of up to 16 MiB */
    CODING_ZSTD,        /* windows of up to 8 MiB, as RFC 9659 has it */
    CODING_UNKNOWN,
};

struct decoder;

enum coding coding_named(struct slice name);
/* For any coding but the first and the last. */
struct decoder *decoder_new(enum coding coding);
/* Takes from *in. 1 with at most SCRUB_PIECE bytes, which last until any decoder is next called;
 * 0 if it needs input; -1 if the input is corrupt. */
int decoder_take(struct decoder *decoder, struct slice *in, struct slice *piece);
/* Whether the input may end here. */
bool decoder_is_whole(const struct decoder *decoder);
/* About how much memory it holds for its window and tables. zlib's few pages are not counted. */
size_t decoder_size(const struct decoder *decoder);
/* Accepts NULL. */
void decoder_free(struct decoder *decoder);
