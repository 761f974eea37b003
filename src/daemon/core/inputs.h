/* inputs.h: what --in becomes where nothing can be mounted, or the client is elsewhere. Each file
 * or directory is uploaded as a baseline's tree is, and written into the box before it is handed
 * out. */
#pragma once

#include "daemon/core/box.h"

/* For a member of a request's `mounts` that has `upload`. Adds it to the request's `inputs`. */
int input_read_request(const json_t *given, const char *principal, struct box_request *request,
                       json_t *described, struct err *e);
/* Once a new box's guest answers. 0 until its task is woken; 1 when all are in place; or -1. */
int inputs_step(struct box *box, struct err *e);
/* Accepts NULL. */
void inputs_drop(struct input_copy **copy);
