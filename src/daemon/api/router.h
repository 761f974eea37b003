/* router.h: from a request's head to its route, its parameters, and the box and process it names.
 */
#pragma once

#include "daemon/api/exchange.h"

/* Fills the request's part of x. `tables` ends with NULL, and each with a row of zeros. */
int router_resolve(const struct route *const *tables, const struct http_head *head,
                   struct exchange *x, struct err *e);
