/* restraint.h: how a program that needs few rights gives up the rest. Failures return -1 and set
 * errno. */
#pragma once

#include <linux/landlock.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Every kernel with Landlock knows these rights. What later ones can withhold is left to the
 * caller's seccomp filter: truncating what is not open for writing, a device's ioctls, signals and
 * Unix sockets. */
#define RESTRAINT_ALL_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

/* For good: that user, with no capability, no way to gain one, and no core or tracer. */
int restraint_become(uid_t id);

bool restraint_has_landlock(void);
/* A descriptor of rules that allow nothing yet. */
int restraint_new_ruleset(void);
/* A path that does not exist needs no rule. */
int restraint_allow(int ruleset, const char *path, uint64_t rights);
int restraint_enforce(int ruleset);
