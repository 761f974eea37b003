/* redirect.h: the nftables rules that bring a box's outward connections to its guest. They are a
 * convenience and no boundary: the box has no interface by which a packet could leave. */
#pragma once

/* In the current network namespace; all of them or none. Returns -1 and sets errno. */
int redirect_install(void);
