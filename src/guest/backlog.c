#include "guest/backlog.h"

#include "base/fd.h"
#include "guest/door_stream.h"
#include "guest/settings.h"

/* Those that have memory, the stalest first. */
static TAILQ_HEAD(, backlog) all = TAILQ_HEAD_INITIALIZER(all);
static size_t memory;

bool backlog_append(struct backlog *b, struct slice bytes)
{
    size_t before = b->bytes.capacity;
    if (!buf_append(&b->bytes, bytes.ptr, bytes.len))
        return false;
    if (!before)
        TAILQ_INSERT_TAIL(&all, b, link);
    memory += b->bytes.capacity - before;
    while (memory > 2 * settings()->output_budget) {
        const struct backlog *stalest = TAILQ_FIRST(&all);
        if (stalest == b)
            stalest = TAILQ_NEXT(b, link);
        if (!stalest)
            break;
        stalest->evict(stalest->owner);
    }
    return true;
}

bool backlog_flush(struct backlog *b, int fd)
{
    size_t before = b->bytes.len;
    if (fd_flush(fd, &b->bytes) < 0)
        return false;
    if (!b->bytes.len) {
        backlog_drop(b);
    } else if (b->bytes.len < before) {
        TAILQ_REMOVE(&all, b, link);
        TAILQ_INSERT_TAIL(&all, b, link);
    }
    return true;
}

void backlog_drop(struct backlog *b)
{
    if (!b->bytes.capacity)
        return;
    TAILQ_REMOVE(&all, b, link);
    memory -= b->bytes.capacity;
    buf_free(&b->bytes);
    link_trim_soon(door_link());
}
