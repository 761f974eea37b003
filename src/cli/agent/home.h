/* home.h: the home directory of a box's user, and filling it with one archive. */
#pragma once

#include "cli/conn.h"

#include <time.h>

/* For the caller to free. It depends on the image, so the box is asked. */
char *box_home_find(struct conn *conn, const char *box, struct err *e);

int box_home_begin(struct conn *conn, const char *box, const char *home, struct err *e);
/* The content is `text` or, unless it is -1, the first `text.len` bytes of fd. False if no more can
 * be sent: box_home_finish() then says why. */
bool box_home_put(struct conn *conn, const char *path, struct slice text, int fd, time_t mtime);
int box_home_finish(struct conn *conn, struct err *e);
