/* router.h: from a request's head to its route, its parameters, and the box and process it names.
 * x has its head and its front. */
#pragma once

#include "daemon/api/exchange.h"

int router_find_route(struct exchange *x, struct err *e);
/* Once the caller is known, or the route's own `admit` is to follow. */
int router_read_request(struct exchange *x, struct err *e);
