/* bulk.h: reads the door's channel so that the payloads of large DATA frames pass through a pipe
 * and are never copied. Whatever does not go smoothly that way is put back, and is read as usual.
 */
#pragma once

#include "guest/link.h"

/* A whole, sound payload. */
struct piped_data {
    uint32_t stream;
    int fd;
    size_t len;
    bool more; /* the next frame is DATA of the same stream */
};

/* Returns how much it has taken. The rest then comes as a frame of its own. */
typedef size_t bulk_taker(const struct piped_data *data);

/* Like a read onto the end of l->received, but EAGAIN may mean that all went to take(). */
ssize_t bulk_read(struct link *l, bulk_taker *take);
/* Must see every frame that is read as usual, to tell when a transfer begins. */
void bulk_observe(const struct frame *frame);
