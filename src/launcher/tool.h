/* tool.h: running other programs: the host's, such as mkfs, and hutch's own. */
#pragma once

#include "base/err.h"

/* Its path in the system's own directories, for the caller to free; or NULL. */
char *tool_find(const char *name);
/* Looks for argv[0] in the system's own directories, never in PATH, and waits for it. `variable`
 * is its whole environment: one NAME=VALUE, or NULL. A failure quotes its output. */
int tool_run(const char *const *argv, const char *variable, struct err *e);
/* Becomes one of hutch's programs, with no signal blocked and no environment but the sanitizers'.
 * Returns only if that fails. */
void tool_exec_own(char *const *argv);
/* The same, which also gets our variables that start with the prefix. */
void tool_exec_own_with(char *const *argv, const char *prefix);
