#include "daemon/core/telemetry/telemetry.h"

void telemetry_start(void)
{
}
