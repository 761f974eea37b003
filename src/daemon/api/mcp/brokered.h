/* brokered.h: a box's brokered tools, over MCP. */
#pragma once

#include "daemon/api/exchange.h"

/* For a BODY_JSON route that has set x->box. */
handler brokered_serve;
