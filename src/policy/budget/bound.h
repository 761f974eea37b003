/* bound.h: the most that a request to a model can cost, or why nobody can tell. */
#pragma once

#include "policy/budget/prices.h"

enum { BOUND_MAX_BODY = 32 * 1024 * 1024 };

enum endpoint {
    ENDPOINT_UNKNOWN,
    ENDPOINT_FREE,
    ENDPOINT_MESSAGES,
    ENDPOINT_CHAT,
    ENDPOINT_RESPONSES,
    ENDPOINT_EMBEDDINGS,
};

/* Only the plain spelling of a path is known. */
enum endpoint bound_endpoint(const struct tariff *tariff, struct slice method, struct slice path);

struct call_bound {
    char model[MODEL_MAX_NAME + 1];
    struct model_price price;
    int64_t cost; /* in billionths of a dollar */
};

int bound_call(const json_t *revision, enum endpoint endpoint, struct slice body,
               struct call_bound *out, struct err *e);
