/* metrics.h: counts of what has happened since this daemon started, for Prometheus. */
#pragma once

#include "daemon/core/box.h"

void metrics_note(const struct box *box, const char *type, const json_t *data);
/* Appends them in the text format. `scope` is the one principal to show, or NULL for the owner. */
void metrics_write(struct buf *out, const char *scope);
