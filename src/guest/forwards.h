/* forwards.h: DOOR_FORWARDS, the ports of the box's loopback that lead out through the door. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

/* Where one cannot be had, the others are still in force. Connections already made are left for
 * the gate to end. */
int forwards_replace(struct slice request, struct err *e);
