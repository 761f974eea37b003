/* url.h: percent-encoding and query strings, exact for any bytes. */
#pragma once

#include "base/buf.h"

/* Appends bytes with all but the unreserved characters encoded. */
void url_encode(struct buf *out, struct slice bytes);
/* Appends the decoded text; in a query, + is a space. Fails on a broken escape or a full buf. */
bool url_decode(struct buf *out, struct slice text, bool in_query);
/* Takes the next name=value pair from a query, both still encoded. Skips empty pairs. */
bool url_next_parameter(struct slice *query, struct slice *name, struct slice *value);
