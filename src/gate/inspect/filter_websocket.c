/* Each message is scrubbed as one stream, across its fragments. An uncompressed message of one
 * frame stays one frame; others are cut anew, as RFC 6455 lets an intermediary do. A compressed one
 * goes on uncompressed, which RFC 7692 allows for any message. */
#include "gate/inspect/filter.h"

enum {
    BIT_FINAL = 0x80,
    BIT_COMPRESSED = 0x40,
    BITS_RESERVED = 0x30,
    BIT_CONTROL = 0x08,
    BITS_OPCODE = 0x0f,
    BIT_MASKED = 0x80,
    LENGTH_16 = 126,
    LENGTH_64 = 127,
    MAX_CONTROL = 125,
    MAX_HEAD = 10,
};

struct websocket {
    struct filter filter;
    enum { WS_HEAD, WS_CONTROL, WS_LAST_FRAME, WS_FRAGMENT, WS_DEFLATE_TAIL } state;
    uint8_t gathered[MAX_CONTROL]; /* a frame's head, or a control frame's payload */
    size_t have;
    uint8_t first;      /* of this frame's head */
    uint64_t remaining; /* of its payload */
    bool in_message, compressed;
    uint8_t opcode;    /* for the next data frame that goes out */
    struct slice tail; /* what is left of the bytes that a sender strips from a message */
};

static bool put_head(struct buf *out, uint8_t first, uint64_t length)
{
    if (length < LENGTH_16)
        return buf_append_uint(out, 2, (uint64_t)first << 8 | length);
    bool is_short = length <= UINT16_MAX;
    return buf_append_uint(out, 2, (uint64_t)first << 8 | (is_short ? LENGTH_16 : LENGTH_64)) &&
           buf_append_uint(out, is_short ? 2 : 8, length);
}

static int send_pending(struct websocket *ws, bool is_final, struct buf *out)
{
    struct buf *pending = &ws->filter.pending;
    if (!pending->len && !is_final)
        return 1;
    if (!put_head(out, ws->opcode | (is_final ? BIT_FINAL : 0), pending->len) ||
        !buf_append(out, pending->data, pending->len))
        return -1;
    buf_consume(pending, pending->len);
    ws->opcode = 0;
    return 1;
}

static int begin_data(struct websocket *ws, struct buf *out)
{
    uint8_t opcode = ws->first & BITS_OPCODE;
    bool compressed = ws->first & BIT_COMPRESSED;
    if (ws->in_message == (opcode != 0) || (compressed && (!opcode || !ws->filter.decoder)))
        return -1;
    if (opcode) {
        ws->in_message = true;
        ws->compressed = compressed;
        ws->opcode = opcode;
    }
    if (ws->compressed || !(ws->first & BIT_FINAL)) {
        ws->state = WS_FRAGMENT;
        return 1;
    }
    ws->state = WS_LAST_FRAME;
    uint64_t length = ws->filter.scrubber->held.len + ws->remaining;
    return put_head(out, ws->opcode | BIT_FINAL, length) ? 1 : -1;
}

static int read_head(struct websocket *ws, struct slice *in, struct buf *out)
{
    if (!filter_gather(ws->gathered, &ws->have, 2, in))
        return 0;
    ws->first = ws->gathered[0];
    ws->remaining = ws->gathered[1];
    if (ws->first & BITS_RESERVED || ws->remaining & BIT_MASKED)
        return -1;
    size_t size = ws->remaining == LENGTH_64 ? MAX_HEAD : ws->remaining == LENGTH_16 ? 4 : 2;
    if (!filter_gather(ws->gathered, &ws->have, size, in))
        return 0;
    struct slice length = slice_of(ws->gathered + 2, size - 2);
    if (length.len)
        slice_take_uint(&length, length.len, &ws->remaining);
    ws->have = 0;
    if (ws->remaining > INT64_MAX - SCRUB_MOST)
        return -1;
    if (!(ws->first & BIT_CONTROL))
        return begin_data(ws, out);
    ws->state = WS_CONTROL;
    bool is_plain = (ws->first & (BIT_FINAL | BIT_COMPRESSED)) == BIT_FINAL;
    return is_plain && ws->remaining <= MAX_CONTROL ? 1 : -1;
}

static int pass_control(struct websocket *ws, struct slice *in, struct buf *out)
{
    if (!filter_gather(ws->gathered, &ws->have, ws->remaining, in))
        return 0;
    struct slice payload = slice_of(ws->gathered, ws->have);
    if (!put_head(out, ws->first, payload.len) || !buf_append(out, payload.ptr, payload.len))
        return -1;
    scrub_whole(ws->filter.scrubber, payload, out->data + out->len - payload.len);
    ws->have = 0;
    ws->state = WS_HEAD;
    return 1;
}

static bool end_message(struct websocket *ws, struct buf *out)
{
    ws->state = WS_HEAD;
    ws->in_message = false;
    return scrub_flush(ws->filter.scrubber, out);
}

static int pass_last_frame(struct websocket *ws, struct slice *in, struct buf *out)
{
    int result = filter_pass(&ws->filter, false, in, &ws->remaining, out);
    if (result < 0 || ws->remaining)
        return result;
    return end_message(ws, out) ? 1 : -1;
}

/* Passes a piece to `pending`, which goes out as a fragment when there is enough of it. */
static int collect(struct websocket *ws, struct slice *in, struct buf *out)
{
    struct buf *pending = &ws->filter.pending;
    if (pending->len >= SCRUB_PIECE)
        return send_pending(ws, false, out);
    return filter_pass(&ws->filter, ws->compressed, in, &ws->remaining, pending);
}

static int pass_fragment(struct websocket *ws, struct slice *in, struct buf *out)
{
    int result = collect(ws, in, out);
    if (result != 0 || ws->remaining)
        return result;
    if (!(ws->first & BIT_FINAL)) {
        ws->state = WS_HEAD;
        return send_pending(ws, false, out);
    }
    ws->state = WS_DEFLATE_TAIL;
    ws->tail = slice_of("\x00\x00\xff\xff", 4);
    ws->remaining = ws->tail.len;
    return 1;
}

static int pass_deflate_tail(struct websocket *ws, struct buf *out)
{
    int result = collect(ws, &ws->tail, out);
    if (result != 0)
        return result;
    return end_message(ws, &ws->filter.pending) ? send_pending(ws, true, out) : -1;
}

static int step(struct filter *filter, struct slice *in, struct buf *out)
{
    struct websocket *ws = (struct websocket *)filter;
    switch (ws->state) {
    case WS_HEAD:
        return read_head(ws, in, out);
    case WS_CONTROL:
        return pass_control(ws, in, out);
    case WS_LAST_FRAME:
        return pass_last_frame(ws, in, out);
    case WS_FRAGMENT:
        return pass_fragment(ws, in, out);
    case WS_DEFLATE_TAIL:
        return pass_deflate_tail(ws, out);
    }
    return -1;
}

/* A server may close between the fragments of a message, but what was held then has no frame. */
static bool is_whole(const struct filter *filter)
{
    const struct websocket *ws = (const struct websocket *)filter;
    return ws->state == WS_HEAD && !ws->have && !filter->scrubber->held.len;
}

struct filter *filter_websocket(struct scrubber *scrubber, bool deflated)
{
    static const struct filter_ops ops = {step, is_whole};
    return filter_new(&ops, sizeof(struct websocket), scrubber,
                      deflated ? CODING_RAW_DEFLATE : CODING_IDENTITY);
}
