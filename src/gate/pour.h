/* pour.h: the fast path for downloads, from a bare socket into a connection's bare stream. */
#pragma once

#include "gate/conn.h"

/* Moves and counts all that it can. True if it then has to wait; false if it has come to an end, a
 * failure or a cap, which the flows' own calls will tell apart. *is_bulk starts false, and is its
 * memory between calls. */
bool pour(struct conn *conn, struct flow *socket, bool *is_bulk);
