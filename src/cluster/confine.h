/* confine.h: leaves hutch-cluster its directory, the network and a few files to read. It holds the
 * cluster's credentials and reads what boxes send. */
#pragma once

#include "cluster/api/credentials.h"

#include <sys/types.h>

/* Becomes that user, for good. */
int confine_rights(uid_t id, struct err *e);
/* Hides other files, where the kernel has Landlock, and filters system calls. */
int confine_reach(const struct credentials *credentials, struct err *e);
