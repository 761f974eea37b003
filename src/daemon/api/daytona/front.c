#include "daemon/api/fronts.h"

static bool claims(const struct exchange *x)
{
    (void)x;
    return false;
}

const struct front DAYTONA_FRONT = {.claims = claims};
