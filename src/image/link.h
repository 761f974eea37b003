/* link.h: the helper's side of the link that wire/image.h describes. All calls block. Before
 * link_take_request(), there is nobody to tell and nobody who could give up. */
#pragma once

#include "json/json.h"

/* Reads the request, and its descriptor or -1. */
json_t *link_take_request(int link_fd, int *fd, struct err *e);
/* Call it as often as you like: it sends ten messages a second, and each whose `what` is new or
 * that reaches the total, which is 0 if unknown. Fails once the daemon has given up. */
int link_progress(const char *what, uint64_t done, uint64_t total, struct err *e);
/* Waits for poll() events on fd, or only for the time if fd is -1; a negative time is for ever.
 * Fails as soon as the daemon has given up. */
int link_wait(int fd, short events, int timeout_ms, struct err *e);
/* Takes the result. If that is NULL, reports e. */
void link_finish(json_t *result, const struct err *e);
