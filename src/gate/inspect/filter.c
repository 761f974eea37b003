#include "gate/inspect/filter.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

void *filter_new(const struct filter_ops *ops, size_t size, struct scrubber *scrubber,
                 enum coding coding)
{
    struct filter *filter = mem_zalloc(size);
    filter->ops = ops;
    filter->scrubber = scrubber;
    filter->decoder = coding == CODING_IDENTITY ? NULL : decoder_new(coding);
    filter->pending.max = FILTER_MAX_MESSAGE;
    return filter;
}

int filter_pass(struct filter *filter, bool decode, struct slice *in, uint64_t *remaining,
                struct buf *out)
{
    struct slice offered = slice_of(in->ptr, min_u64(in->len, *remaining)), left = offered, piece;
    int result = offered.len > 0;
    if (decode)
        result = decoder_take(filter->decoder, &left, &piece);
    else
        slice_take(&left, min_u64(left.len, SCRUB_PIECE), &piece);
    slice_take(in, offered.len - left.len, &offered);
    *remaining -= offered.len;
    if (result > 0 && filter->usage)
        model_usage_feed(filter->usage, piece);
    if (result > 0 && !scrub_feed(filter->scrubber, piece, out))
        return -1;
    return result;
}

bool filter_gather(uint8_t *into, size_t *have, size_t wanted, struct slice *in)
{
    struct slice part;
    if (*have < wanted && slice_take(in, min_u64(wanted - *have, in->len), &part)) {
        memcpy(into + *have, part.ptr, part.len);
        *have += part.len;
    }
    return *have >= wanted;
}

int filter_run(struct filter *filter, struct slice *in, struct buf *out, size_t enough)
{
    int result = 1;
    while (result > 0 && out->len < enough)
        result = filter->ops->step(filter, in, out);
    return result;
}

bool filter_end(struct filter *filter, struct buf *out)
{
    return filter->ops->is_whole(filter) && scrub_flush(filter->scrubber, out);
}

size_t filter_size(const struct filter *filter)
{
    return filter->decoder ? decoder_size(filter->decoder) + filter->pending.capacity : 0;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    decoder_free(filter->decoder);
    buf_free(&filter->pending);
    free(filter);
}

static int plain_step(struct filter *filter, struct slice *in, struct buf *out)
{
    uint64_t unlimited = UINT64_MAX;
    return filter_pass(filter, filter->decoder != NULL, in, &unlimited, out);
}

static bool plain_is_whole(const struct filter *filter)
{
    return !filter->decoder || decoder_is_whole(filter->decoder);
}

struct filter *filter_plain(struct scrubber *scrubber, enum coding coding)
{
    static const struct filter_ops ops = {plain_step, plain_is_whole};
    return filter_new(&ops, sizeof(struct filter), scrubber, coding);
}
