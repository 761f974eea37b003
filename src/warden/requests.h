/* requests.h: the life of the sandbox, as wire/warden.h has the keeper direct it. */
#pragma once

#include "warden/sandbox.h"

/* Appends to `answer`, or fails. */
int requests_serve(struct sandbox *s, struct slice request, struct buf *answer, struct err *e);
/* Whether it has started and is not still. */
bool requests_let_it_run(void);
/* Whether it has ended without having been saved. */
bool requests_have_lost(const struct sandbox *s);
