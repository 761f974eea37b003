/* telemetry.h: what is made of the events: an export to a collector, metrics, and a ledger. */
#pragma once

#include "daemon/core/box.h"

void telemetry_start(void);
/* For each event as it happens, so that it is counted whether or not it is kept, and charged in the
 * transaction that stores it. */
void telemetry_note(const struct box *box, const char *type, const char *traceparent,
                    const json_t *data);
