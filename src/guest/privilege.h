/* privilege.h: giving up the guest's rights in a child. */
#pragma once

#include "guest/user.h"

/* Takes the user's ids. Root keeps the file and id capabilities, anyone else none, and the process
 * stays non-dumpable. Only makes system calls, so it is safe after vfork(). Sets errno. */
int privilege_become(const struct user *user);
