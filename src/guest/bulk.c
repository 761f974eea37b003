#include "guest/bulk.h"

#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LARGE = FRAME_MAX_DATA / 2,
    SMALL_READS_TO_END = 8,
    FRAMES_PER_TURN = 8,
    PIPE_SIZE = 256 * 1024, /* a pipe counts pieces, and a frame can have many */
    PIPE_KEPT_MS = 2000,
};

static unsigned small_reads = SMALL_READS_TO_END; /* since the last large frame */
static int ends[2] = {-1, -1};
/* While this is not 0, the link has received just the header that goes with it. */
static size_t piped;

static bool is_large(const struct frame *frame)
{
    return frame->type == FRAME_DATA && frame->payload.len >= LARGE &&
           frame->payload.len <= FRAME_MAX_DATA;
}

void bulk_observe(const struct frame *frame)
{
    if (is_large(frame))
        small_reads = 0;
}

/* Pipes are charged to a user, who may have many boxes. */
static void close_pipe(void *timer)
{
    if (piped) {
        timer_start(timer, PIPE_KEPT_MS);
        return;
    }
    fd_drop(&ends[0]);
    fd_drop(&ends[1]);
}

static bool open_pipe(void)
{
    static struct timer expiry = {.fire = close_pipe, .owner = &expiry};
    if (ends[0] < 0 && pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0) {
        fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
        timer_start(&expiry, PIPE_KEPT_MS);
    }
    return ends[0] >= 0;
}

static void put_back(struct buf *received)
{
    if (piped && fd_read_into(ends[0], received, piped) != (ssize_t)piped)
        abort();
    piped = 0;
}

/* Up to the end of the next frame's header, and no further. */
static ssize_t read_rest_of(struct link *l, const struct frame *frame)
{
    put_back(&l->received);
    size_t size = FRAME_HEADER_SIZE + min_u64(frame->payload.len, FRAME_MAX_PAYLOAD) + 1;
    return fd_read_into(l->socket.fd, &l->received, size + FRAME_HEADER_SIZE - l->received.len);
}

/* The payload is in the pipe, and tail is what follows it. Returns whether all of it has gone. */
static bool hand_over(struct link *l, const struct frame *frame, struct slice tail,
                      bulk_taker *take)
{
    struct slice next_header = slice_of(tail.ptr + 1, tail.len - 1);
    struct frame next;
    bool more =
        frame_peek(next_header, &next) && next.type == FRAME_DATA && next.stream == frame->stream;
    if (tail.ptr[0] == FRAME_END)
        piped -= take(&(struct piped_data){frame->stream, ends[0], piped, more});
    buf_consume(&l->received, FRAME_HEADER_SIZE);
    bool is_done = !piped;
    if (!is_done) {
        if (read(ends[0], frame_reserve(&l->received, piped), piped) != (ssize_t)piped)
            abort();
        frame_commit(&l->received, FRAME_DATA, 0, frame->stream, piped);
        l->received.data[l->received.len - 1] = tail.ptr[0]; /* a torn frame stays torn */
        piped = 0;
    }
    buf_append(&l->received, next_header.ptr, next_header.len);
    return is_done;
}

ssize_t bulk_read(struct link *l, bulk_taker *take)
{
    struct frame frame;
    bool has_header = frame_peek(buf_slice(&l->received), &frame);
    if (!has_header || !is_large(&frame)) {
        if (small_reads == SMALL_READS_TO_END)
            return link_read(l);
        small_reads++;
    }
    if (!has_header)
        return fd_read_into(l->socket.fd, &l->received, FRAME_HEADER_SIZE - l->received.len);
    if (!is_large(&frame) || l->received.len > FRAME_HEADER_SIZE || !open_pipe())
        return read_rest_of(l, &frame);
    for (int i = 0; i < FRAMES_PER_TURN; i++) {
        size_t missing = frame.payload.len - piped;
        ssize_t n =
            missing ? splice(l->socket.fd, NULL, ends[1], NULL, missing, SPLICE_F_NONBLOCK) : 0;
        /* The channel was readable, so the pipe is full or this kernel cannot splice. */
        if (missing && n <= 0 && i == 0)
            return read_rest_of(l, &frame);
        piped += n > 0 ? (size_t)n : 0;
        if (piped < frame.payload.len)
            break;
        uint8_t tail[1 + FRAME_HEADER_SIZE];
        n = read(l->socket.fd, tail, sizeof tail);
        if (n <= 0)
            return n;
        small_reads = 0;
        if (!hand_over(l, &frame, slice_of(tail, (size_t)n), take) ||
            !frame_peek(buf_slice(&l->received), &frame) || !is_large(&frame))
            return n;
    }
    errno = EAGAIN;
    return -1;
}
