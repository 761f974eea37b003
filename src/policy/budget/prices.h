/* prices.h: which hosts charge, and what models cost: the shipped table, under the manifest's. */
#pragma once

#include "wire/host.h"
#include "wire/model_usage.h"
#include "json/json.h"

/* It borrows from the revision. */
struct tariff {
    enum { TARIFF_NONE, TARIFF_MODELS, TARIFF_PER_REQUEST } kind;
    const char *models_at; /* the path that precedes /messages and the like */
    int64_t per_request;   /* in billionths of a dollar */
};

struct model_price {
    /* Dollars for a million tokens. A long write is to a cache that lasts beyond the usual time. */
    double input, output, cache_read, cache_write, cache_write_long;
    uint64_t max_input, max_output; /* tokens; 0 if unknown */
    /* With more input than this, unless it is 0, all of a call costs so many times as much. */
    uint64_t long_above;
    double long_input, long_output;
};

/* Puts the manifest's prices in a revision. The manifest may be NULL. */
void prices_adopt(const json_t *manifest, json_t *revision);
struct tariff prices_of_host(const json_t *revision, const struct host_name *host, uint16_t port);
bool prices_of_model(const json_t *revision, const char *model, struct model_price *out);
/* In billionths of a dollar. */
int64_t prices_cost(const struct model_price *price, const struct model_tokens *tokens);

/* In shipped_prices.c. */
bool shipped_price(const char *model, struct model_price *out);
