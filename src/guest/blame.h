/* blame.h: gives each denial to the command that caused it, for that command's exit. */
#pragma once

#include "base/buf.h"
#include "guest/socket_owner.h"

/* Call it before the program is answered, while its socket is still open. What is left of a
 * finished command keeps its denials from the others; one that cannot be traced goes to all. */
void blame(struct slice denial, const struct socket_name *asker);
/* Frees a command's denials. */
void blame_forget(struct buf *denials);
