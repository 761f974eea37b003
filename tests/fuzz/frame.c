/* Frames read the same whole and in pieces, are written back as they came, and hold messages that
 * are safe to read. */
#include "fuzz.h"

#include "wire/frame.h"
#include "wire/msg.h"

static void read_as_message(struct slice m)
{
    for (uint8_t tag = 0; tag < 4; tag++) {
        char text[16];
        if (msg_get_str(m, tag, text, sizeof text))
            assert(slice_equals(msg_get(m, tag), text));
        if (msg_get_u64(m, tag, 0))
            assert(msg_get(m, tag).len == 8);
    }
    struct err e;
    if (msg_get_err(m, &e) < 0)
        assert(e.kind && strlen(e.cause) < sizeof e.cause && strlen(e.remedy) < sizeof e.remedy);
}

static enum frame_status copy_frame(struct slice *in, struct buf *copy)
{
    struct slice before = *in;
    struct frame frame;
    enum frame_status status = frame_take(in, &frame);
    struct slice taken = slice_of(before.ptr, before.len - in->len);
    assert((taken.len > 0) == (status == FRAME_OK || status == FRAME_PADDING));
    if (status == FRAME_OK) {
        read_as_message(frame.payload);
        size_t start = copy->len;
        frame_put(copy, frame);
        assert(fuzz_same(taken, slice_of(copy->data + start, copy->len - start)));
    }
    return status;
}

static enum frame_status copy_frames(struct slice input, size_t piece, struct buf *copy)
{
    enum frame_status status = FRAME_MORE;
    struct slice arrived = slice_of(input.ptr, 0), part;
    while (input.len && status == FRAME_MORE) {
        slice_take(&input, min_u64(input.len, piece), &part);
        arrived.len += part.len;
        do
            status = copy_frame(&arrived, copy);
        while (status == FRAME_OK || status == FRAME_PADDING);
    }
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = slice_of(data, size);
    read_as_message(input);
    AUTO_BUF struct buf whole = {.max = size};
    AUTO_BUF struct buf pieces = {.max = size};
    enum frame_status of_whole = copy_frames(input, SIZE_MAX, &whole);
    enum frame_status of_pieces = copy_frames(input, fuzz_piece_size(input), &pieces);
    assert(of_whole == of_pieces && fuzz_same(buf_slice(&whole), buf_slice(&pieces)));
    return 0;
}
