/* network.h: a box's network namespace, which has loopback and no other interface. */
#pragma once

#include <stdbool.h>

/* Sets up the current namespace. *redirects asks for the redirect of wire/door.h, and is cleared
 * where the kernel has no nftables for us. Returns -1 and sets errno on failure. */
int network_start(bool *redirects);
/* Only the address of the box's name, for an interface that is up already. */
int network_add_own_address(void);
