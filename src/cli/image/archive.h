/* archive.h: an image's archive, between a file of the caller's and a route of the API. */
#pragma once

#include "cli/conn.h"

/* GETs url into path, which takes its name only once it is whole. NULL or "-" is stdout, unless
 * that is a terminal. */
int archive_download(struct conn *conn, const struct buf *url, const char *path, struct err *e);
/* POSTs the file, or stdin for "-", and returns the answer. */
json_t *archive_upload(struct conn *conn, const struct buf *url, const char *path, struct err *e);
