/* summary.h: what an agent has changed, in a few notes. Unlike `hutch diff`, it is no review. */
#pragma once

#include "cli/conn.h"

/* For a box that has ended. `result` is as for project_report_end(). */
void summary_print(struct conn *conn, const json_t *box, json_t *result);
