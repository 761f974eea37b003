/* asking.h: a connection to a host under `ask`, while it waits. What the box sends stays in the
 * stream's inbox, and nothing is resolved or dialled. On the link of wire/gate.h:
 *
 * - ask.host {call, box, host, port}, to the daemon. `call` is a number that this gate uses once.
 * - ask.withdraw {call}, to the daemon: the connection no longer waits.
 * - ask.answer {call, approved, why?}, to the gate. */
#pragma once

#include "gate/conn.h"

/* Hands over to PROTOCOL_SNIFF once it is approved. */
extern const struct protocol PROTOCOL_ASKING;

/* An order whose op starts with "ask.". It may take *fd. */
void asking_follow(const json_t *order, int *fd);
