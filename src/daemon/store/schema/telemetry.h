#pragma once

#define TELEMETRY_TABLES ""
