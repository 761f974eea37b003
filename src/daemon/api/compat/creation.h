/* creation.h: a box like those of the hosted services, whose clients expect a default template and
 * `sudo`. Each is had where the caller's key and this host allow it. */
#pragma once

#include "daemon/api/exchange.h"

struct creation;

/* Takes `request`, a BoxRequest without `root`. If that has no image, it gets the one that the
 * key's profile names; or else `shipped`, a name of wire/image_name.h; or, for the owner while that
 * is not built, `host`. `repeat_key` may be NULL. */
struct creation *creation_begin(struct exchange *x, json_t *request, const char *shipped,
                                const char *repeat_key);
/* 0 until the handler is woken; 1 with the API's Box, which the creation still owns; or -1. */
int creation_step(struct creation *c, json_t **box, struct err *e);
/* Clears the pointer. Accepts NULL. */
void creation_drop(struct creation **c);
