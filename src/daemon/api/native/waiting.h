/* waiting.h: a call to a box that is being started again waits for that. */
#pragma once

#include "daemon/api/exchange.h"

/* Call it before exchange_begins(). If true, the handler is called again later. */
bool api_box_is_restarting(struct exchange *x);
/* Likewise, before only reading its files, which a stop may keep: 0 to wait, 1, or -1. */
int api_await_readable_files(struct exchange *x, struct err *e);
