/* tether.h: the one long request by which the daemon knows that `hutch mcp` is still there. Its
 * connection holds a box of ours, and over HTTP it is the lease of the token. A thread keeps it up
 * through changes of daemon. */
#pragma once

#include "cli/conn.h"

struct tether {
    const char *box_id;
    bool holds_box, is_lease;
    int done_fd; /* an eventfd, written to when a lease is over */
};

/* Takes the connection, which is the one that made the box if it holds that. Returns the daemon's
 * {token} for a lease, and otherwise an empty object. */
json_t *tether_start(const struct tether *wish, struct conn *conn, struct err *e);
/* Once done_fd is written to: 0 if the box has ended, or -1 with why it could not be kept up. */
int tether_outcome(struct err *e);
