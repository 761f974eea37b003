/* gvisor_watch.h: what can be told about a running gVisor from outside, through /proc. */
#pragma once

#include "warden/sandbox.h"

/* The bytes that the box's processes and its files in memory hold. The kernel's own are apart. */
uint64_t gvisor_watch_memory(const struct sandbox *s);
/* Whether the gofer holds a regular file that has lost its name; if so, that is put in `path`. */
bool gvisor_watch_deleted(const struct sandbox *s, char path[PATH_MAX]);
/* Lets go of a sandbox that has ended. */
void gvisor_watch_forget(void);
