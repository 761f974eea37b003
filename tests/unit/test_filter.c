#include "support.h"

#include "gate/inspect/filter.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define SECRET "sk-live-0123456789abcdef"
#define MASKED "************************"
#define LINE(secret) "line " secret " of text\n"

enum { LINES = 8000, ENOUGH = 1000, GZIP_BITS = MAX_WBITS + 16 };
enum wrapping { PLAIN, WEBSOCKET, GRPC };

/* LINE(SECRET), LINES times. */
static const char BROTLI[] =
    "\x5b\x7f\xa3\x04\x4a\xcc\x3c\xf4\x08\x3d\x48\xee\x3a\xa6\xe1\x4a\xa4\x50\x68\xa0\x29\x88\x28"
    "\x1f\x96\x66\x03\xc2\x3b\xec\x83\x62\x93\x80\x9d\x0f\x31\xe5\x52\x5b\x1f\x73\x6d\x51\x5c\x85"
    "\xc9\x37\x4a";

struct sample {
    enum wrapping wrapping;
    enum coding coding;
    struct slice bytes;
};

/* Feeds `first` bytes and then `rest` at a time, as a caller with a slow reader would. Without
 * `ends`, out is what the box has while the upstream is silent. */
static bool run(struct sample sample, size_t first, size_t rest, bool ends, struct buf *out)
{
    struct scrubber scrubber = {0};
    scrub_add(&scrubber, slice_str(SECRET));
    struct filter *filter = sample.wrapping == PLAIN  ? filter_plain(&scrubber, sample.coding)
                            : sample.wrapping == GRPC ? filter_grpc(&scrubber, sample.coding)
                                                      : filter_websocket(&scrubber, sample.coding);
    AUTO_BUF struct buf paced = {.max = ENOUGH + KIB(128)};
    int result = 0;
    for (size_t size = first; sample.bytes.len && result == 0; size = rest) {
        struct slice in;
        slice_take(&sample.bytes, min_u64(size, sample.bytes.len), &in);
        do {
            result = filter_run(filter, &in, &paced, ENOUGH);
            assert_false(paced.overflowed);
            buf_append(out, paced.data, paced.len);
            buf_consume(&paced, paced.len);
        } while (result > 0);
        assert_true(result < 0 || in.len == 0);
    }
    bool sound = result == 0 && (!ends || filter_end(filter, out));
    filter_free(filter);
    scrub_free(&scrubber);
    return sound;
}

static bool is_sound(struct sample sample)
{
    AUTO_BUF struct buf out = {.max = MIB(32)};
    return run(sample, SIZE_MAX, 0, true, &out);
}

/* Damaged input may be refused, but must not hang, overrun or let the secret through. */
static void damage(struct sample sample)
{
    AUTO_BUF struct buf copy = {.max = sample.bytes.len};
    buf_append(&copy, sample.bytes.ptr, sample.bytes.len);
    sample.bytes = buf_slice(&copy);
    for (size_t i = 0; i < min_u64(copy.len, 64); i++) {
        AUTO_BUF struct buf out = {.max = MIB(32)};
        copy.data[i] ^= 1 << i % 8;
        run(sample, i, 7, true, &out);
        assert_null(memmem(buf_slice(&out).ptr, out.len, SECRET, strlen(SECRET)));
        copy.data[i] ^= 1 << i % 8;
    }
}

static void assert_at_any_split(struct sample sample, struct slice expected)
{
    for (size_t cut = 0; cut <= min_u64(sample.bytes.len, 128); cut++) {
        AUTO_BUF struct buf out = {.max = MIB(4)};
        assert_true(run(sample, cut, cut == 1 ? 1 : SIZE_MAX, true, &out));
        assert_int_equal(out.len, expected.len);
        assert_true(memcmp(out.data, expected.ptr, out.len) == 0);
    }
    damage(sample);
}

static void deflate_onto(struct buf *out, z_stream *stream, struct slice text, int flush)
{
    stream->next_in = text.ptr;
    stream->avail_in = (uInt)text.len;
    stream->next_out = buf_reserve(out, KIB(64));
    stream->avail_out = KIB(64);
    assert_true(deflate(stream, flush) >= Z_OK && !stream->avail_in);
    out->len += KIB(64) - stream->avail_out;
}

static void compress_onto(struct buf *out, int bits, struct slice text)
{
    z_stream stream = {0};
    assert_int_equal(deflateInit2(&stream, 6, Z_DEFLATED, bits, 8, Z_DEFAULT_STRATEGY), Z_OK);
    deflate_onto(out, &stream, text, Z_FINISH);
    deflateEnd(&stream);
}

static void assert_decodes(enum coding coding, struct slice bytes, size_t times)
{
    AUTO_BUF struct buf expected = {.max = MIB(1)};
    append_repeated(&expected, LINE(MASKED), LINES * times);
    assert_at_any_split((struct sample){PLAIN, coding, bytes}, buf_slice(&expected));
    assert_false(is_sound((struct sample){PLAIN, coding, slice_of(bytes.ptr, bytes.len - 1)}));
    assert_true(is_sound((struct sample){PLAIN, coding, slice_str("")}));
    AUTO_BUF struct buf longer = {.max = MIB(1)};
    buf_append(&longer, bytes.ptr, bytes.len);
    buf_printf(&longer, "\xff" LINE(SECRET));
    assert_false(is_sound((struct sample){PLAIN, coding, buf_slice(&longer)}));
}

static void each_coding_is_decoded_and_scrubbed(void **state)
{
    AUTO_BUF struct buf text = {.max = MIB(1)};
    append_repeated(&text, LINE(SECRET), LINES);
    static const int bits[] = {GZIP_BITS, MAX_WBITS, -MAX_WBITS};
    for (size_t i = 0; i < ARRAY_LEN(bits); i++) {
        AUTO_BUF struct buf bytes = {.max = MIB(1)};
        for (size_t members = 1; members <= (i ? 1 : 2); members++) {
            compress_onto(&bytes, bits[i], buf_slice(&text));
            assert_decodes(i ? CODING_DEFLATE : CODING_GZIP, buf_slice(&bytes), members);
        }
    }
    assert_decodes(CODING_BROTLI, BYTES(BROTLI), 1);
    uint8_t frames[512];
    size_t len = ZSTD_compress(frames, sizeof frames / 2, text.data, text.len, 3);
    assert_false(ZSTD_isError(len));
    memcpy(frames + len, frames, len);
    assert_decodes(CODING_ZSTD, slice_of(frames, 2 * len), 2);
}

static void a_zstd_window_is_bounded(void **state)
{
    assert_true(is_sound((struct sample){PLAIN, CODING_ZSTD, BYTES("(\xb5/\xfd\0\x68\x09\0\0x")}));
    assert_false(is_sound((struct sample){PLAIN, CODING_ZSTD, BYTES("(\xb5/\xfd\0\x70\x09\0\0x")}));
}

static void websocket_messages_are_scrubbed_across_fragments(void **state)
{
    struct slice frames = BYTES("\x81\x1a<" SECRET ">"
                                "\x01\x0ago sk-live"
                                "\x89\x18" SECRET "\x00\x05-0123"
                                "\x80\x0d"
                                "456789abcdef."
                                "\x82\x02sk\x81\x00");
    assert_at_any_split((struct sample){WEBSOCKET, CODING_IDENTITY, frames},
                        BYTES("\x81\x1a<" MASKED ">\x01\x03go \x89\x18" MASKED "\x80\x19" MASKED
                              ".\x82\x02sk\x81\x00"));
}

static void a_long_websocket_frame_stays_one_frame(void **state)
{
    AUTO_BUF struct buf frame = {.max = MIB(1)};
    AUTO_BUF struct buf expected = {.max = MIB(1)};
    for (struct buf *each = &frame; each; each = each == &frame ? &expected : NULL) {
        buf_printf(each, "\x82\x7f");
        buf_append_uint(each, 8, LINES * strlen(LINE(SECRET)));
        append_repeated(each, each == &frame ? LINE(SECRET) : LINE(MASKED), LINES);
    }
    assert_at_any_split((struct sample){WEBSOCKET, CODING_IDENTITY, buf_slice(&frame)},
                        buf_slice(&expected));
}

static void deflated_websocket_messages_share_a_window(void **state)
{
    AUTO_BUF struct buf frames = {.max = MIB(1)};
    z_stream stream = {0};
    assert_int_equal(deflateInit2(&stream, 6, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    for (int i = 0; i < 2; i++) {
        AUTO_BUF struct buf payload = {.max = MIB(1)};
        deflate_onto(&payload, &stream, slice_str(SECRET " sk"), Z_SYNC_FLUSH);
        buf_printf(&frames, "\xc1%c", (int)payload.len - 4);
        buf_append(&frames, payload.data, payload.len - 4);
    }
    deflateEnd(&stream);
    /* RFC 7692's examples: a final block, then a reference back to it. */
    struct slice rest =
        BYTES("\xc1\x08\xf3\x48\xcd\xc9\xc9\x07\x00\x00\xc1\x05\xf2\x00\x11\x00\x00");
    buf_append(&frames, rest.ptr, rest.len);
    assert_at_any_split(
        (struct sample){WEBSOCKET, CODING_RAW_DEFLATE, buf_slice(&frames)},
        BYTES("\x81\x1b" MASKED " sk\x81\x1b" MASKED " sk\x81\x05Hello\x81\x05Hello"));
}

static void websocket_frames_that_cannot_be_read_are_refused(void **state)
{
    static const char *const refused[] = {
        "\x81\x81keysx",      /* masked */
        "\xc1\x01x",          /* compressed, which was not agreed */
        "\xa1\x01x",          /* another extension's bit */
        "\x80\x01x",          /* continues nothing */
        "\x01\x01x\x81\x01x", /* starts within another */
        "\x09\x01x",          /* a control frame in fragments */
        "\x89\x7e\x01\x01",   /* or too long */
        "\x81\x02x",          /* cut short */
    };
    assert_true(is_sound((struct sample){WEBSOCKET, CODING_IDENTITY, BYTES("\x81\x01x")}));
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(is_sound((struct sample){WEBSOCKET, CODING_IDENTITY, slice_str(refused[i])}));
}

static void a_grpc_message_is_never_held_back(void **state)
{
    struct sample sample = {GRPC, CODING_IDENTITY, BYTES("\0\0\0\0\0\0\0\0\0\x1b" SECRET " sk")};
    struct slice expected = BYTES("\0\0\0\0\0\0\0\0\0\x1b" MASKED " sk");
    assert_at_any_split(sample, expected);
    AUTO_BUF struct buf out = {.max = KIB(1)};
    assert_true(run(sample, SIZE_MAX, 0, false, &out));
    assert_slice(buf_slice(&out), expected);
}

static void put_compressed_message(struct buf *out, const char *text, size_t times)
{
    AUTO_BUF struct buf plain = {.max = MIB(32)};
    AUTO_BUF struct buf bytes = {.max = MIB(1)};
    append_repeated(&plain, text, times);
    compress_onto(&bytes, GZIP_BITS, buf_slice(&plain));
    buf_append_uint(out, 5, UINT64_C(1) << 32 | bytes.len);
    buf_append(out, bytes.data, bytes.len);
}

static void compressed_grpc_messages_are_decoded_within_a_limit(void **state)
{
    AUTO_BUF struct buf messages = {.max = MIB(1)};
    AUTO_BUF struct buf expected = {.max = MIB(1)};
    for (size_t lines = 0; lines <= LINES; lines += LINES / 2) {
        put_compressed_message(&messages, LINE(SECRET), lines);
        buf_append_uint(&expected, 5, lines * strlen(LINE(MASKED)));
        append_repeated(&expected, LINE(MASKED), lines);
    }
    assert_at_any_split((struct sample){GRPC, CODING_GZIP, buf_slice(&messages)},
                        buf_slice(&expected));
    for (size_t extra = 0; extra < 2; extra++) {
        buf_free(&messages);
        put_compressed_message(&messages, "0000000000000000", FILTER_MAX_MESSAGE / 16 + extra);
        assert_int_equal(is_sound((struct sample){GRPC, CODING_GZIP, buf_slice(&messages)}),
                         !extra);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_coding_is_decoded_and_scrubbed),
        cmocka_unit_test(a_zstd_window_is_bounded),
        cmocka_unit_test(websocket_messages_are_scrubbed_across_fragments),
        cmocka_unit_test(a_long_websocket_frame_stays_one_frame),
        cmocka_unit_test(deflated_websocket_messages_share_a_window),
        cmocka_unit_test(websocket_frames_that_cannot_be_read_are_refused),
        cmocka_unit_test(a_grpc_message_is_never_held_back),
        cmocka_unit_test(compressed_grpc_messages_are_decoded_within_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
