#include "daemon/api/fronts.h"

static bool claims(const struct exchange *x)
{
    (void)x;
    return false;
}

const struct front E2B_SANDBOX_FRONT = {.claims = claims};
const struct front E2B_FRONT = {.claims = claims};
