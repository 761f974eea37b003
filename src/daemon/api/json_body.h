/* json_body.h: the body of a request whose route takes JSON, or nothing. */
#pragma once

#include "daemon/api/exchange.h"

/* Once x has its route: gives `text` its ceiling, and fails if the head promises more. */
int json_body_begin(const struct exchange *x, struct buf *text, struct err *e);
/* A step, which gathers the body in `text`: 1 once it is in x->json, which stays NULL if it is
 * empty; 0 to wait; or -1. */
int json_body_read(struct exchange *x, struct buf *text, struct err *e);
