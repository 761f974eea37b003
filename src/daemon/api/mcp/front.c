#include "daemon/api/fronts.h"

static bool claims(const struct exchange *x)
{
    (void)x;
    return false;
}

const struct front MCP_FRONT = {.claims = claims};
