#include "wire/record.h"

bool record_put(struct buf *out, struct record record)
{
    return record.payload.len <= RECORD_MAX_PAYLOAD &&
           buf_reserve(out, RECORD_HEADER_SIZE + record.payload.len) &&
           buf_append_uint(out, 1, record.kind) && buf_append_uint(out, 8, record.offset) &&
           buf_append_uint(out, 4, record.payload.len) &&
           buf_append(out, record.payload.ptr, record.payload.len);
}

int record_take(struct slice *in, struct record *out)
{
    struct slice rest = *in, payload;
    uint64_t kind, offset, len;
    if (!slice_take_uint(&rest, 1, &kind) || !slice_take_uint(&rest, 8, &offset) ||
        !slice_take_uint(&rest, 4, &len))
        return 0;
    if (kind < RECORD_STDOUT || kind > RECORD_ERROR || len > RECORD_MAX_PAYLOAD)
        return -1;
    if (!slice_take(&rest, len, &payload))
        return 0;
    *out = (struct record){(enum record_kind)kind, offset, payload};
    *in = rest;
    return 1;
}
