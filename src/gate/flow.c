#include "gate/flow.h"

#include "base/mem.h"

ssize_t flow_read_into(struct flow *flow, struct buf *into, size_t most)
{
    size_t size = min_u64(most, into->max - into->len);
    if (size == 0)
        return FLOW_WAIT;
    ssize_t n = flow->ops->read(flow, buf_reserve(into, size), size);
    if (n > 0)
        into->len += (size_t)n;
    return n;
}

int flow_flush(struct flow *flow, struct buf *from)
{
    while (from->len) {
        ssize_t n = flow->ops->write(flow, buf_slice(from));
        if (n < 0)
            return (int)n;
        buf_consume(from, (size_t)n);
    }
    return 0;
}

void flow_close(struct flow **flow, bool reset)
{
    if (*flow)
        (*flow)->ops->close(*flow, reset);
    *flow = NULL;
}
