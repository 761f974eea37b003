#include "base/capture.h"

#include "base/mem.h"

void capture_add(struct capture *c, struct slice bytes)
{
    c->head.max = c->tail.max = CAPTURE_HALF;
    struct slice part;
    while (slice_take(&bytes, min_u64(bytes.len, CAPTURE_HALF), &part) && part.len) {
        struct slice first = {0};
        slice_take(&part, min_u64(part.len, CAPTURE_HALF - c->head.len), &first);
        buf_append(&c->head, first.ptr, first.len);
        size_t room = CAPTURE_HALF - c->tail.len;
        if (part.len > room) {
            c->dropped += part.len - room;
            buf_consume(&c->tail, part.len - room);
        }
        buf_append(&c->tail, part.ptr, part.len);
    }
}

void capture_free(struct capture *c)
{
    buf_free(&c->head);
    buf_free(&c->tail);
}
