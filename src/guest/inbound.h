/* inbound.h: DOOR_INBOUND, a connection from outside to a server in the box. */
#pragma once

#include <stdint.h>

/* Answers the stream with REPLY and relays it, or with CLOSE {RESET}. */
void inbound_open(uint32_t id, uint64_t port);
