/* vm_host.h: what vm_files.c needs to know of vm_host.c. */
#pragma once

#include "launcher/host.h"
#include "launcher/vm_cache.h"

/* The name of the disk that has the host's programs as they are now. It notices what a package
 * manager does, entries that come or go in /usr/local down to four levels, and edits down to two;
 * it misses other edits by hand. */
struct vm_name vm_host_current(void);
/* Links that disk as SAVED_HOST. */
int vm_host_link_as(const struct host *host, const struct vm_name *name, int dir_fd, struct err *e);
