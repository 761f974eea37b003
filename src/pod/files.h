/* files.h: the box's places as the DATA of a snapshot, out and in. One at a time. */
#pragma once

#include "duct/duct.h"

/* Queues as much as the duct has room for. Returns 1 at the end, 0 until then, or -1. */
int files_send(struct duct *duct, uint32_t stream, struct err *e);
/* Forgets how far that had come. */
void files_stop_sending(void);

/* Into places that are empty. */
int files_receive(const struct frame *data, struct err *e);
int files_finish_receiving(struct err *e);
