/* hop.h: the headers that are about one connection, which the gate answers for itself. */
#pragma once

#include "gate/inspect/fields.h"

/* Whether the Connection header has this option. */
bool hop_says(const struct message *message, const char *option);
/* False unless it has a Content-Length, spelled exactly so: a lookalike frames nothing. */
bool hop_length(const struct message *message, uint64_t *length);
/* Takes the headers of head, but for Transfer-Encoding. */
void hop_copy_headers(struct message *out, const struct http_head *head);

/* Leaves in Connection only what the gate honours itself, so that a box cannot have the next hop
 * drop a header that the gate adds, and takes out every offer to upgrade but a WebSocket's. What
 * else it named is removed, unless routing or framing rests on it. The new value is in `storage`.
 */
void hop_settle_request(struct message *request, const struct http_head *head, struct buf *storage);
/* Whether HTTP/2 forbids it. */
bool hop_is_own(struct slice name);
/* Removes what means something only in a head: some parsers merge the two. */
void hop_clean_trailers(struct message *trailers);
