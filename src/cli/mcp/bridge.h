/* bridge.h: MCP's stdio transport. Each line goes to the daemon as a request of its own, and the
 * daemon does the rest. Its threads end with the process. */
#pragma once

#include "base/err.h"

/* Moves stdin and stdout out of reach, so that nothing else, be it a child, reads or prints there.
 */
int bridge_claim_streams(struct err *e);
/* Writes to the eventfd once the client has gone. */
int bridge_start(const char *box_id, int done_fd, struct err *e);
