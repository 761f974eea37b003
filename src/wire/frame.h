/* frame.h: many streams over one byte stream, with flow control for each.
 *
 * A frame is: type (1 byte, never 0), lane (1), stream (4), length (4), payload, FRAME_END (1).
 *
 * Epochs. The host may die in the middle of a frame while the channel lives on. Its successor
 * sends FRAME_MAX_SIZE zero bytes and then HELLO: the zeros finish the torn frame with a wrong last
 * byte, so it is dropped whole, and zeros between frames mean nothing. On HELLO the guest forgets
 * every stream and all unsent output, and answers with a HELLO whose payload starts with the same
 * nonce field. The host skips everything before that answer. It need not wait before sending.
 *
 * Streams. The host sends OPEN with a number that it has not used in this epoch. The guest may send
 * one REPLY; both sides may send DATA; the host may send EOF after its DATA; the guest ends the
 * stream with exactly one CLOSE and sends nothing on it afterwards. It answers CANCEL by closing at
 * once, and ignores frames for streams that it has closed.
 *
 * Flow control. Each side of a stream starts with FRAME_WINDOW of credit, and a DATA frame costs
 * frame_cost(). The receiver gives credit back as it passes the data on, never more than was spent.
 *
 * A guest that breaks any of these rules loses its box. */
#pragma once

#include "base/buf.h"

enum frame_type {
    FRAME_HELLO = 1, /* a message; stream 0 */
    FRAME_OPEN,      /* a message; the lane is the operation */
    FRAME_REPLY,     /* a message */
    FRAME_DATA,      /* 1 to FRAME_MAX_DATA bytes */
    FRAME_EOF,       /* empty */
    FRAME_CREDIT,    /* a 4-byte amount */
    FRAME_CANCEL,    /* empty */
    FRAME_CLOSE,     /* a message: the result, or an error */
};

enum {
    FRAME_HEADER_SIZE = 10,
    FRAME_END = 0xa5,
    FRAME_MAX_PAYLOAD = 256 * 1024,
    FRAME_MAX_SIZE = FRAME_HEADER_SIZE + FRAME_MAX_PAYLOAD + 1,
    FRAME_MAX_DATA = 64 * 1024,
    FRAME_WINDOW = 512 * 1024,
    FRAME_MAX_STREAMS = 1024,
};

struct frame {
    enum frame_type type;
    uint8_t lane;
    uint32_t stream;
    struct slice payload;
};

enum frame_status {
    FRAME_OK,      /* out is filled and borrows from the input */
    FRAME_MORE,    /* the input is unchanged */
    FRAME_PADDING, /* zeros or a torn frame were skipped; only the host may send those */
    FRAME_BAD,
};

enum frame_status frame_take(struct slice *in, struct frame *out);
/* Reads a header alone, and checks nothing: the payload has a length but no bytes. */
bool frame_peek(struct slice in, struct frame *out);
/* Appends the whole frame or nothing. */
bool frame_put(struct buf *out, struct frame frame);
bool frame_put_credit(struct buf *out, uint32_t stream, size_t amount);
/* To read straight into a frame: room for a payload of up to `most` bytes, or NULL. Fill some of
 * it and commit that many before any other change to out, or else leave it. */
uint8_t *frame_reserve(struct buf *out, size_t most);
void frame_commit(struct buf *out, enum frame_type type, uint8_t lane, uint32_t stream, size_t len);

/* The fixed part bounds how many tiny frames a window admits. */
static inline size_t frame_cost(size_t data_len)
{
    return data_len + 64;
}
