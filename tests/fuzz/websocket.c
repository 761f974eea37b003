/* A client's frames are the same however they arrive, and each is what we would write, masked. */
#include "fuzz.h"

#include "base/text.h"
#include "wire/websocket.h"

enum { MASK_SIZE = 4, LARGEST_PAYLOAD = 1024 };

/* Returns 0 or -1, as the last take did. */
static int rewrite(struct slice input, size_t piece, struct buf *out)
{
    AUTO_BUF struct buf payload = {.max = LARGEST_PAYLOAD};
    for (size_t start = 0, end = 0;;) {
        struct slice in = slice_of(input.ptr + start, end - start);
        struct websocket_frame frame;
        int taken = websocket_take(&in, &frame, &payload, &(struct err){0});
        if (taken < 0 || (taken == 0 && end == input.len))
            return taken;
        if (taken == 0) {
            assert(in.len == end - start && in.len < WEBSOCKET_MAX_HEAD + LARGEST_PAYLOAD);
            end = min_u64(end + piece, input.len);
            continue;
        }
        size_t before = out->len;
        websocket_put(out, frame.opcode, buf_slice(&payload));
        assert(out->len - before + MASK_SIZE == end - start - in.len);
        start = end - in.len;
    }
}

static void check_close(struct slice input)
{
    AUTO_BUF struct buf reason = {.max = input.len}, out = {.max = 2 + WEBSOCKET_MAX_CONTROL};
    buf_append(&reason, input.ptr, input.len);
    assert(websocket_put_close(&out, WEBSOCKET_NORMAL, buf_str(&reason)));
    assert(text_is_utf8(slice_of(out.data + 4, out.len - 4)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = slice_of(data, size);
    AUTO_BUF struct buf whole = {.max = size}, in_pieces = {.max = size};
    assert(rewrite(input, size, &whole) == rewrite(input, fuzz_piece_size(input), &in_pieces));
    assert(whole.len == in_pieces.len);
    assert(!whole.len || fuzz_same(buf_slice(&whole), buf_slice(&in_pieces)));
    check_close(input);

    struct http_head head;
    struct websocket_challenge challenge;
    if (http_take_request(&input, &head, &(struct err){0}) > 0 &&
        websocket_read_opening(&head, &challenge, &(struct err){0}) == 0)
        assert(strlen(challenge.text) == sizeof challenge.text - 1);
    return 0;
}
