/* A response's body through each filter; the first byte picks one. What the box would read never
 * holds the secret, and does not depend on how the body was split. */
#include "fuzz.h"

#include "gate/inspect/filter.h"

#define SECRET "sk-sk/live-sk"

/* A step may add this much to what is enough. Decoding stops after MOST_OUTPUT. */
enum { ENOUGH = 1024, STEP_MOST = 128 * 1024, MOST_OUTPUT = 256 * 1024 };

static const struct kind {
    enum { PLAIN, WEBSOCKET, GRPC } framing;
    enum coding coding;
} KINDS[] = {
    {PLAIN, CODING_IDENTITY},
    {PLAIN, CODING_GZIP},
    {PLAIN, CODING_DEFLATE},
    {PLAIN, CODING_BROTLI},
    {PLAIN, CODING_ZSTD},
    {WEBSOCKET, CODING_IDENTITY},
    {WEBSOCKET, CODING_RAW_DEFLATE},
    {GRPC, CODING_IDENTITY},
    {GRPC, CODING_GZIP},
    {GRPC, CODING_ZSTD},
};

static struct filter *filter_of(struct kind kind, struct scrubber *scrubber)
{
    if (kind.framing == WEBSOCKET)
        return filter_websocket(scrubber, kind.coding != CODING_IDENTITY);
    return (kind.framing == GRPC ? filter_grpc : filter_plain)(scrubber, kind.coding);
}

static bool feed(struct filter *filter, struct slice in, struct buf *out)
{
    int result = 1;
    while (result > 0 && out->len < MOST_OUTPUT) {
        AUTO_BUF struct buf some = {.max = ENOUGH + STEP_MOST};
        result = filter_run(filter, &in, &some, ENOUGH);
        assert(!some.overflowed);
        buf_append(out, some.data, some.len);
    }
    assert(result != 0 || in.len == 0);
    return result == 0;
}

/* Whether the body was passed on to its end. */
static bool run(struct kind kind, struct slice body, size_t piece_size, struct buf *out)
{
    struct scrubber scrubber = {0};
    scrub_add_spellings(&scrubber, slice_str(SECRET));
    struct filter *filter = filter_of(kind, &scrubber);
    bool sound = true;
    for (struct slice piece; sound && body.len;) {
        slice_take(&body, min_u64(body.len, piece_size), &piece);
        sound = feed(filter, piece, out);
    }
    sound = sound && filter_end(filter, out);
    filter_free(filter);
    scrub_free(&scrubber);
    return sound;
}

static bool take_payload(struct slice *in, uint64_t length, struct buf *out)
{
    struct slice payload;
    slice_take(in, min_u64(length, in->len), &payload);
    buf_append(out, payload.ptr, payload.len);
    return payload.len == length;
}

/* Appends the data, and then the control frames, a message to a line. False if a frame is cut. */
static bool read_frames(struct slice in, struct buf *data)
{
    AUTO_BUF struct buf controls = {.max = data->max};
    bool whole = true, in_message = false;
    for (uint64_t first, length; slice_take_uint(&in, 1, &first);) {
        bool is_final = first & 0x80, is_control = first & 0x08, begins = first & 0x0f;
        assert(!(first & 0x70) && (is_control || in_message != begins));
        in_message = is_control ? in_message : !is_final;
        struct buf *out = is_control ? &controls : data;
        whole = slice_take_uint(&in, 1, &length) &&
                (length < 126 || slice_take_uint(&in, length == 126 ? 2 : 8, &length)) &&
                take_payload(&in, length, out);
        buf_append(out, "\n", is_final);
    }
    buf_append(data, "\n", 1);
    buf_append(data, controls.data, controls.len);
    return whole;
}

static void read_messages(struct slice in, struct buf *out)
{
    for (uint64_t prefix; slice_take_uint(&in, 5, &prefix);) {
        take_payload(&in, prefix & UINT32_MAX, out);
        buf_append(out, "\n", 1);
    }
}

static bool read_as_box(struct kind kind, struct slice body, size_t piece_size, struct buf *seen)
{
    AUTO_BUF struct buf out = {.max = MIB(1)};
    bool sound = run(kind, body, piece_size, &out), is_framed = true;
    if (kind.framing == WEBSOCKET)
        is_framed = read_frames(buf_slice(&out), seen);
    else if (kind.framing == GRPC)
        read_messages(buf_slice(&out), seen);
    else
        buf_append(seen, out.data, out.len);
    assert(is_framed || !sound);
    assert(!memmem(buf_slice(seen).ptr, seen->len, SECRET, strlen(SECRET)));
    if (sound && kind.framing != WEBSOCKET && kind.coding == CODING_IDENTITY) {
        assert(out.len == body.len);
        for (size_t i = 0; i < out.len; i++)
            assert(out.data[i] == body.ptr[i] || out.data[i] == SCRUB_MASK);
    }
    return sound;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice body = slice_of(data, size);
    uint64_t choice;
    if (!slice_take_uint(&body, 1, &choice))
        return 0;
    struct kind kind = KINDS[choice % ARRAY_LEN(KINDS)];
    AUTO_BUF struct buf at_once = {.max = MIB(2)}, in_pieces = {.max = MIB(2)};
    bool sound = read_as_box(kind, body, SIZE_MAX, &at_once);
    bool sound_in_pieces = read_as_box(kind, body, fuzz_piece_size(body), &in_pieces);
    /* The libraries are more lenient about a window's size when they have all of the input. */
    assert(sound == sound_in_pieces || kind.coding != CODING_IDENTITY);
    assert(!sound || !sound_in_pieces || fuzz_same(buf_slice(&at_once), buf_slice(&in_pieces)));
    return 0;
}
