/* out_dir.h: the host directory that receives a box's /out. Its path is resolved before the box
 * runs and later opened through no link, so a box with a writable mount cannot redirect it. */
#pragma once

#include "cli/conn.h"

/* Checks that the directory can be made and written to, and leaves nothing behind. Returns its
 * absolute path, without links, for the caller to free. */
char *out_dir_check(const char *given, struct err *e);
/* Makes the directory, unpacks an ended box's /out into it and lets the daemon drop its copy. */
int out_dir_collect(struct conn *conn, const json_t *box, const char *path, struct err *e);
/* Ends a box and then collects, unless path is NULL. */
int out_dir_end_box(struct conn *conn, const char *id, const char *path, struct err *e);
