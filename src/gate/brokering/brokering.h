/* brokering.h: the daemon's connections to remote tool servers.
 *
 * broker.dial {ticket, box, principal, host, port, secure}, with a stream socket that carries plain
 * HTTP/1.1. It becomes a connection of that box, so its rules, caps and secrets apply. With
 * `secure` the gate speaks TLS to the host. It is done once the policy has agreed. */
#pragma once

#include "json/json.h"

/* An order whose op starts with "broker.". It may take *fd. */
void brokering_follow(const json_t *order, int *fd);
