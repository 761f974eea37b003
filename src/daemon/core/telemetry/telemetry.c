#include "daemon/core/telemetry/telemetry.h"

#include "daemon/core/telemetry/export.h"
#include "daemon/core/telemetry/ledger.h"
#include "daemon/core/telemetry/metrics.h"

void telemetry_start(void)
{
    export_start();
}

void telemetry_note(const struct box *box, const char *type, const char *traceparent,
                    const json_t *data)
{
    ledger_note(box, type, traceparent, data);
    metrics_note(box, type, data);
}
