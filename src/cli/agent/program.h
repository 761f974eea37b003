/* program.h: the caller's installed agent, and the least of the host that a box needs to run it.
 * Nothing here runs it. */
#pragma once

#include "cli/new_box.h"

/* The row's program on the caller's PATH, or NULL. For the caller to free. */
char *program_find(const json_t *row);
/* Grants what the plan lacks of it. Returns its path in the box, for the caller to free. */
char *program_add(const json_t *row, bool is_host_image, struct new_box *plan, struct err *e);
