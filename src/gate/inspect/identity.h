/* identity.h: the signed token that tells a service which box is calling. */
#pragma once

#include "gate/box.h"

#define IDENTITY_HEADER "Hutch-Identity"

enum {
    IDENTITY_LIFE_S = 300,
    IDENTITY_REUSE_S = 60,
    IDENTITY_SKEW_S = 30, /* it is valid from this long before it was made */
};

/* A JWT that lasts until the next call, or NULL if there is no key. `now` is in seconds. */
const char *identity_token(const struct box *box, const struct host_name *audience, int64_t now);
