/* router.h: from a request's head to its route, its parameters, and the box and process it names.
 */
#pragma once

#include "daemon/api/exchange.h"

/* Fills the request's part of x. routes ends with a row of zeros. */
int router_resolve(const struct route *routes, const struct http_head *head, struct exchange *x,
                   struct err *e);
