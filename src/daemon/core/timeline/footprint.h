/* footprint.h: the files that a command changed or read, and what it printed, by the guest's word.
 */
#pragma once

#include "daemon/core/fields.h"
#include "daemon/core/process.h"

/* Checks a request's `record`, and puts it among the settings. */
void footprint_read_request(struct fields *f, json_t *settings);
/* Adds what the box is to record to the fields of a GUEST_START. */
int footprint_ask(const struct box *box, struct buf *fields, struct err *e);
/* Adds the events. Returns {stdout_sum, stderr_sum, files?}, to compare another run with. */
json_t *footprint_hear(const struct process *p, struct slice exit);
