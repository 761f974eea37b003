/* broker.h: the tool servers of a box's policy, and the calls to them. */
#pragma once

#include "daemon/core/box.h"

void broker_start(void);
/* A message of the gate's whose op starts with "broker.". */
void broker_hear_gate(const json_t *message);
