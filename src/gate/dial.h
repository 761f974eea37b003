/* dial.h: one attempt to reach a connection's destination: directly, through the box's proxy, or
 * in another box. Only an address that policy has vetted is dialled. */
#pragma once

#include "gate/conn.h"
#include "gate/proxy.h"

struct dial_result {
    enum { DIAL_PENDING, DIAL_CONNECTED, DIAL_FAILED } state;
    struct flow *flow; /* the dial's until it is taken; the connection's task owns it */
    struct address address;
    bool ends_at_proxy;
    struct proxy proxy;
    struct dial_failure failure;
};

struct dial;

/* Wakes the connection's task when it is over. Reports a connection, but no failure. */
struct dial *dial_start(struct conn *conn, bool plain_http);
struct dial_result *dial_result(struct dial *dial);
/* Whether a new dial with this `plain_http` would do the same. */
bool dial_suits(const struct dial *dial, bool plain_http);
/* Whether plain HTTP and anything else take the same way to this connection's destination. */
bool dial_is_direct(const struct conn *conn);
/* Clears the pointer. Accepts NULL. */
void dial_free(struct dial **dial, bool reset);
