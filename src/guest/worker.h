/* worker.h: file operations. Each runs in a forked worker with the user's rights, so that it may
 * block and can reach nothing that the user could not. The guest only relays its frames. */
#pragma once

#include "guest/stream.h"

/* For every operation that file_op_find() knows. */
stream_opener worker_open;
/* Ends every operation with an error. Returns whether a worker is still tidying up. */
bool workers_abort(void);
