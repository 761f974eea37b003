/* gvisor_ids.h: a stand-in for newuidmap and newgidmap, which runsc calls when it is not root.
 * A jail with one id needs no privilege to map it, and the host may not have those programs. */
#pragma once

#include <stdbool.h>

/* Links this program into the sandbox's PATH under both names. Sets errno. */
int gvisor_ids_install(void);
bool gvisor_ids_is_called(const char *path);
/* The arguments are PID INNER OUTER COUNT. Returns the exit status. */
int gvisor_ids_main(int argc, char **argv);
