/* lease.h: a box's token for MCP works only while whoever asked for it keeps that request open. */
#pragma once

#include "daemon/api/exchange.h"

#define LEASE_PURPOSE "mcp"

/* The handler. It streams one line, {token}, and ends when the box does. */
int lease_hold(struct exchange *x, struct err *e);
/* For a request that a token has admitted. It takes x->listener, to wake x when a lease goes. */
int lease_check(struct exchange *x, struct err *e);
