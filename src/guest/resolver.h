/* resolver.h: the box's DNS server, on UDP port 53 of 127.0.0.1. It asks the gate whether a name is
 * allowed, and answers with a synthetic address. */
#pragma once

int resolver_init(void);
