/* result.h: how a command ended, in the API's shape and without its output. */
#pragma once

#include "daemon/core/process.h"

/* From the guest's exit message, weighed against what the host saw. */
json_t *result_of_exit(struct process *p, struct slice exit);
/* Its box has ended, or is being started again, under it. */
json_t *result_of_box_end(const struct process *p);
bool result_is_box_end(const json_t *result);
/* Its timeout is long past, and the guest has said nothing. */
json_t *result_of_silence(const struct process *p);
/* The guest cannot say what became of it. */
json_t *result_of_loss(const struct process *p, const char *cause);
