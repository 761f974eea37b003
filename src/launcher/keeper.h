/* keeper.h: the one process that stays outside each box. It holds the box's channels while daemons
 * come and go, measures it, freezes it, and ends it at its deadline or on SIGTERM. The box dies
 * with it. */
#pragma once

#include "launcher/launch.h"

/* Starts the box, answers on link_fd, and exits once the box has died. */
__attribute__((noreturn)) void keeper_run(struct launch *launch, int link_fd);
