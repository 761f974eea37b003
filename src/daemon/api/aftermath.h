/* aftermath.h: boxes whose end has been answered before they were gone. A later request waits for
 * them, unless it cannot tell the difference; so whoever asks next finds them gone. */
#pragma once

#include "daemon/api/exchange.h"

void aftermath_add(struct box *box);
/* A step, before the request's handler: true once it may go on. */
bool aftermath_await(struct exchange *x);
