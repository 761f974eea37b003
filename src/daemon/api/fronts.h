/* fronts.h: the dialects beside the native one. Each translates to that, through call.h. */
#pragma once

#include "daemon/api/exchange.h"

extern const struct front PREVIEW_FRONT, DASHBOARD_FRONT, MCP_FRONT, DAYTONA_FRONT,
    E2B_SANDBOX_FRONT, E2B_FRONT;
