/* stand_in.h: reading the files of a box that a stop keeps, whose own guest must not run.
 *
 * A fresh guest is started on a copy of them, in a machine that has no door and runs no command. It
 * is no box and has no record, so the next daemon sweeps it away. It leaves by itself when it has
 * not been used for a while, or its box is no longer kept. */
#pragma once

#include "daemon/core/box.h"

/* Before a call that only reads files. 1 if it may go ahead, which is at once unless the owner asks
 * about a kept box; 0 until the box's bell is rung; or -1. */
int stand_in_await(const struct caller *caller, struct box *box, struct err *e);
/* NULL unless one is ready. */
struct channel *stand_in_channel(const struct box *box);
/* The box's task is woken when it has gone. */
bool stand_in_exists(const struct box *box);
