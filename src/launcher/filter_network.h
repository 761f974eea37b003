/* filter_network.h: the seccomp rules that keep a box with `nesting` from administering a network.
 *
 * Whoever makes a network namespace is its administrator, and the kernel has much code for that
 * role: devices, traffic control, firewalls and IPsec. A filter cannot tell one namespace from
 * another, so the ways to that code are shut for the whole box. */
#pragma once

#include "launcher/filter_rules.h"

void filter_out_network_admin(struct rules *rules);
