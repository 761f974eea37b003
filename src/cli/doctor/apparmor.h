/* apparmor.h: Ubuntu's restriction of user namespaces, and the narrow way past it: a profile that
 * grants `userns` to our launcher's path and changes nothing else. */
#pragma once

#include "base/err.h"

#include <limits.h>

#define APPARMOR_SYSCTL "kernel.apparmor_restrict_unprivileged_userns"

struct apparmor_profile {
    char launcher[PATH_MAX];
    char name[48];
    char path[80];
};

bool apparmor_restricts_userns(void);
/* Writes and loads the profile; needs root. A failure leaves no new file. */
int apparmor_install(struct apparmor_profile *out, struct err *e);
