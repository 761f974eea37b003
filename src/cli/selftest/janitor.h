/* janitor.h: a process that removes all that a drill has made once the drill is over, however it
 * ends. An interrupted drill waits for that before it dies of its signal. */
#pragma once

#include "cli/selftest/drill.h"

#include <sys/types.h>

/* Makes the drill's directory. Call it before there is a thread or a connection. */
int janitor_start(struct drill *d, struct err *e);
/* From now on there may be something of the drill's in the daemon. */
void janitor_expect_boxes(void);
/* The child to end if the drill is interrupted, or 0. The janitor outwaits every child. */
void janitor_mind(pid_t child);
/* Returns when it has finished: false if it has named on stderr something that is left. */
bool janitor_finish(void);
