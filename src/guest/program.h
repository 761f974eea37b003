/* program.h: turning a launch into a running program, in a supervisor. */
#pragma once

#include "guest/parcel.h"

#include <sys/types.h>

/* Returns the child's pid, or -1 with errno. The child itself reports that it has started, or why
 * not, so the guest learns its pid even if its first act is to kill the supervisor. */
pid_t program_start(const struct parcel *launch);
