/* Each message is scrubbed by itself. Holding back its last bytes would stall a call whose server
 * waits for an answer to it. */
#include "gate/inspect/filter.h"

#include "base/mem.h"

enum { PREFIX_SIZE = 5, FLAG_COMPRESSED = 1 };

struct grpc {
    struct filter filter;
    enum { GRPC_PREFIX, GRPC_PLAIN, GRPC_COMPRESSED, GRPC_SENDING } state;
    uint8_t prefix[PREFIX_SIZE];
    size_t have;
    uint64_t remaining;
};

static int read_prefix(struct grpc *grpc, struct slice *in, struct buf *out)
{
    if (!filter_gather(grpc->prefix, &grpc->have, PREFIX_SIZE, in))
        return 0;
    struct slice length = slice_of(grpc->prefix + 1, PREFIX_SIZE - 1);
    slice_take_uint(&length, length.len, &grpc->remaining);
    grpc->have = 0;
    if (grpc->filter.decoder && grpc->prefix[0] & FLAG_COMPRESSED) {
        grpc->state = GRPC_COMPRESSED;
        return 1;
    }
    grpc->state = GRPC_PLAIN;
    /* Through the scrubber, in case this is text that only claims to be gRPC. */
    return scrub_feed(grpc->filter.scrubber, slice_of(grpc->prefix, PREFIX_SIZE), out) ? 1 : -1;
}

static int pass_plain(struct grpc *grpc, struct slice *in, struct buf *out)
{
    int result = filter_pass(&grpc->filter, false, in, &grpc->remaining, out);
    if (result < 0 || grpc->remaining)
        return result;
    grpc->state = GRPC_PREFIX;
    return scrub_flush(grpc->filter.scrubber, out) ? 1 : -1;
}

static int decompress(struct grpc *grpc, struct slice *in, struct buf *out)
{
    struct filter *filter = &grpc->filter;
    int result = filter_pass(filter, true, in, &grpc->remaining, &filter->pending);
    if (result != 0 || grpc->remaining)
        return result;
    grpc->state = GRPC_SENDING;
    bool sound = decoder_is_whole(filter->decoder) &&
                 scrub_flush(filter->scrubber, &filter->pending) &&
                 buf_append_uint(out, 1, grpc->prefix[0] & ~FLAG_COMPRESSED) &&
                 buf_append_uint(out, PREFIX_SIZE - 1, filter->pending.len);
    return sound ? 1 : -1;
}

static int send_pending(struct grpc *grpc, struct buf *out)
{
    struct buf *pending = &grpc->filter.pending;
    size_t len = min_u64(pending->len, SCRUB_PIECE);
    if (!buf_append(out, pending->data, len))
        return -1;
    buf_consume(pending, len);
    if (!pending->len) {
        buf_free(pending);
        grpc->state = GRPC_PREFIX;
    }
    return 1;
}

static int step(struct filter *filter, struct slice *in, struct buf *out)
{
    struct grpc *grpc = (struct grpc *)filter;
    switch (grpc->state) {
    case GRPC_PREFIX:
        return read_prefix(grpc, in, out);
    case GRPC_PLAIN:
        return pass_plain(grpc, in, out);
    case GRPC_COMPRESSED:
        return decompress(grpc, in, out);
    case GRPC_SENDING:
        return send_pending(grpc, out);
    }
    return -1;
}

/* A server may give up within a message, and its trailers then say why. */
static bool is_whole(const struct filter *filter)
{
    const struct grpc *grpc = (const struct grpc *)filter;
    return grpc->state == GRPC_PLAIN || (grpc->state == GRPC_PREFIX && !grpc->have);
}

struct filter *filter_grpc(struct scrubber *scrubber, enum coding coding)
{
    static const struct filter_ops ops = {step, is_whole};
    return filter_new(&ops, sizeof(struct grpc), scrubber, coding);
}
