/* pour.h: the relay's fast path for downloads, from a bare socket into a box's stream. */
#pragma once

#include "gate/stream.h"

/* Moves at most `most` bytes. Returns what the socket's read would, or stream_room() if it has
 * none. `is_bulk` says that much is expected: then the bytes stay
 * in the kernel, which takes more calls. */
ssize_t pour(struct flow *socket, struct stream *stream, size_t most, bool is_bulk);
