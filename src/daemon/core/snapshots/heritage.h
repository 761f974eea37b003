/* heritage.h: the commands that a snapshot with memory hands on to the boxes that resume it.
 *
 * Nobody knows exactly which commands had reached the guest when it was saved. So the snapshot
 * lists all that may have, the greeting names those, and the guest answers with the ones it has. */
#pragma once

#include "daemon/core/box.h"

/* Before the box is saved, and again afterwards: fills in `commands`, `main` and `last_process`. */
void heritage_note(struct box *box, json_t *snapshot);
/* For a box whose request resumes a snapshot: what its HELLO needs beside its settings. */
void heritage_put_greeting(const struct box *box, struct buf *hello);
/* Once its guest has answered that, makes the commands its own. Does nothing for any other box. */
void heritage_claim(struct box *box);
