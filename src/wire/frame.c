#include "wire/frame.h"

#include "wire/msg.h"

#include <endian.h>
#include <string.h>

static bool payload_suits_type(const struct frame *frame)
{
    switch (frame->type) {
    case FRAME_HELLO:
    case FRAME_OPEN:
    case FRAME_REPLY:
    case FRAME_CLOSE:
        return msg_is_valid(frame->payload);
    case FRAME_DATA:
        return frame->payload.len > 0 && frame->payload.len <= FRAME_MAX_DATA;
    case FRAME_CREDIT:
        return frame->payload.len == 4;
    case FRAME_EOF:
    case FRAME_CANCEL:
        return frame->payload.len == 0;
    }
    return false;
}

bool frame_peek(struct slice in, struct frame *out)
{
    uint64_t type, lane, stream, len;
    if (!slice_take_uint(&in, 1, &type) || !slice_take_uint(&in, 1, &lane) ||
        !slice_take_uint(&in, 4, &stream) || !slice_take_uint(&in, 4, &len))
        return false;
    *out = (struct frame){(enum frame_type)type, (uint8_t)lane, (uint32_t)stream, {.len = len}};
    return true;
}

enum frame_status frame_take(struct slice *in, struct frame *out)
{
    struct slice rest = *in, skipped;
    size_t zeros = 0;
    while (zeros < in->len && in->ptr[zeros] == 0)
        zeros++;
    if (zeros) {
        slice_take(in, zeros, &skipped);
        return FRAME_PADDING;
    }
    if (in->len && in->ptr[0] > FRAME_CLOSE)
        return FRAME_BAD;
    struct frame frame;
    if (!frame_peek(rest, &frame))
        return FRAME_MORE;
    if (frame.payload.len > FRAME_MAX_PAYLOAD)
        return FRAME_BAD;
    uint64_t end;
    if (!slice_take(&rest, FRAME_HEADER_SIZE, &skipped) ||
        !slice_take(&rest, frame.payload.len, &frame.payload) || !slice_take_uint(&rest, 1, &end))
        return FRAME_MORE;
    if (end != 0 && (end != FRAME_END || !payload_suits_type(&frame)))
        return FRAME_BAD;
    *in = rest;
    if (end == 0)
        return FRAME_PADDING;
    *out = frame;
    return FRAME_OK;
}

uint8_t *frame_reserve(struct buf *out, size_t most)
{
    uint8_t *room =
        most > FRAME_MAX_PAYLOAD ? NULL : buf_reserve(out, FRAME_HEADER_SIZE + most + 1);
    return room ? room + FRAME_HEADER_SIZE : NULL;
}

void frame_commit(struct buf *out, enum frame_type type, uint8_t lane, uint32_t stream, size_t len)
{
    /* Not buf_append(), which may move the contents and leave the payload behind. */
    uint8_t *start = out->data + out->len;
    const uint32_t numbers[] = {htobe32(stream), htobe32((uint32_t)len)};
    start[0] = (uint8_t)type;
    start[1] = lane;
    memcpy(start + 2, numbers, sizeof numbers);
    start[FRAME_HEADER_SIZE + len] = FRAME_END;
    out->len += FRAME_HEADER_SIZE + len + 1;
}

bool frame_put(struct buf *out, struct frame frame)
{
    uint8_t *payload = frame_reserve(out, frame.payload.len);
    if (!payload)
        return false;
    if (frame.payload.len)
        memcpy(payload, frame.payload.ptr, frame.payload.len);
    frame_commit(out, frame.type, frame.lane, frame.stream, frame.payload.len);
    return true;
}

bool frame_put_credit(struct buf *out, uint32_t stream, size_t amount)
{
    uint32_t big_endian = htobe32((uint32_t)amount);
    return frame_put(out, (struct frame){FRAME_CREDIT, 0, stream, slice_of(&big_endian, 4)});
}
