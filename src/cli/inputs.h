/* inputs.h: --in by copy, for a daemon or a box that is on another machine. */
#pragma once

#include "cli/conn.h"
#include "cli/grants.h"

/* Uploads each, and sets the request's `mounts`. An upload is good for one box. */
int inputs_upload(struct conn *conn, const struct grants *grants, json_t *request, struct err *e);
/* After a request that made no box. */
void inputs_withdraw(json_t *request);
