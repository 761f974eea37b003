/* hiding.h: which files of a toolchain a box must not see. They are known by name alone. */
#pragma once

#include "cli/grants.h"

/* `path` is relative to the grant, and need not exist. */
void hiding_add(struct grant *grant, const char *path);
/* Hides the usual files of credentials: those that it finds, and any that later appear at the top.
 */
int hiding_find_credentials(struct grant *grant, struct err *e);
/* Hides what is at the top and is neither a link nor a file that can be run. */
void hiding_leave_programs(struct grant *grant);
