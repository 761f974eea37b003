/* prompt.h: answering a box's requests from the terminal that it is using.
 *
 * A box decides what that terminal shows, and can make it type replies. So the prompt opens only on
 * a key of the user's, holds the box's output back and clears the screen, and takes as a yes only a
 * random number that it shows last, in one try. A prompt that a box paints approves nothing. */
#pragma once

#include "cli/feed.h"

/* If what was typed holds Ctrl-] and a request waits, takes that key out and asks. */
void prompt_take_key(struct conn *conn, const struct feed *feed, struct buf *typed);
