/* telemetry.h: the events, sent to a collector. */
#pragma once

void telemetry_start(void);
