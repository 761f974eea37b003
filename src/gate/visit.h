/* visit.h: a connection that the daemon makes to a port in a box, relayed as it is. */
#pragma once

#include "gate/box.h"
#include "json/json.h"

/* Follows a `visit` of wire/gate.h. Takes fd; box is NULL if it is not attached. */
void visit_start(struct box *box, const json_t *order, int fd);
