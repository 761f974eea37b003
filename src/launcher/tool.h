/* tool.h: running one of the host's system programs, such as mkfs. */
#pragma once

#include "base/err.h"

/* Looks for argv[0] in the system's own directories, never in PATH, and waits for it. `variable`
 * is its whole environment: one NAME=VALUE, or NULL. A failure quotes its output. */
int tool_run(const char *const *argv, const char *variable, struct err *e);
