#include "policy/budget/prices.h"

#include "policy/budget/caps.h"
#include "policy/part.h"

#include <string.h>

static int check_host(const json_t *value, struct err *e)
{
    struct host_name host;
    uint16_t port;
    return host_parse_with_port(slice_str(json_string_value(value)), &host, &port, e);
}

static int check_tariff(const json_t *value, struct err *e)
{
    if (json_object_size(value) == 1)
        return 0;
    err_set(e, &ERR_INVALID, "a host has either `models_at` or `per_request`");
    return err_remedy(e, "Keep one of them.");
}

static const struct shape RATE = {SHAPE_NUMBER, .max = 1e6};
static const struct shape FACTOR = {SHAPE_NUMBER, .min = 1, .max = 100};
static const struct shape TOKENS = {SHAPE_INTEGER, .min = 1, .max = 1e9};
static const struct field LONG_FIELDS[] = {
    {"above", &TOKENS, "The input tokens beyond which a call is long.", true},
    {"input", &FACTOR, "How many times as much its input costs, cached or not.", true},
    {"output", &FACTOR, "How many times as much its output costs.", true},
    {0},
};
static const struct shape LONG = {SHAPE_RECORD, .fields = LONG_FIELDS};
static const struct field MODEL_FIELDS[] = {
    {"input", &RATE, "Dollars for a million input tokens.", true},
    {"output", &RATE, "Dollars for a million output tokens.", true},
    {"cache_read", &RATE, "The same for tokens read from the cache; `input` by default.", false},
    {"cache_write", &RATE, "The same for tokens written to it; `input` by default.", false},
    {"cache_write_long", &RATE, "The same for a longer lifetime; `cache_write` by default.", false},
    {"max_input", &TOKENS, "The most tokens that it reads.", false},
    {"max_output", &TOKENS, "The most tokens that it writes.", false},
    {"long_context", &LONG, "Higher rates for long calls.", false},
    {0},
};
static const struct shape MODEL = {SHAPE_RECORD, .fields = MODEL_FIELDS};
static const struct shape MODEL_NAME = {SHAPE_TEXT, .min = 1, .max = MODEL_MAX_NAME};
static const struct shape MODELS = {SHAPE_MAP, .max = 256, .key = &MODEL_NAME, .item = &MODEL};
static const struct shape BASE = {SHAPE_TEXT, "a path such as /v1", .min = 1,
                                  .max = 200, .first = "/",         .rest = "A-Za-z0-9/_.~-"};
static const struct field TARIFF_FIELDS[] = {
    {"models_at", &BASE, "It serves models as Anthropic or OpenAI does, under this path.", false},
    {"per_request", &RATE, "Dollars for each request.", false},
    {0},
};
static const struct shape TARIFF = {SHAPE_RECORD, .min = 1, .fields = TARIFF_FIELDS,
                                    .check = check_tariff};
static const struct shape HOST = {SHAPE_TEXT, .min = 1, .max = 260, .check = check_host};
static const struct shape HOSTS = {SHAPE_MAP, .max = 256, .key = &HOST, .item = &TARIFF};
static const struct field PRICES_FIELDS[] = {
    {"models", &MODELS, "Prices by the model's name, over the shipped ones.", false},
    {"hosts", &HOSTS, "Metered hosts, as HOST or HOST:PORT, beside the shipped ones.", false},
    {0},
};
const struct shape PRICES_SHAPE = {SHAPE_RECORD, .fields = PRICES_FIELDS};

void prices_adopt(const json_t *manifest, json_t *revision)
{
    const json_t *given = json_object_get(manifest, "prices");
    json_object_del(revision, "prices");
    if (!json_object_size(given))
        return;
    json_t *hosts = json_object(), *tariff;
    const char *name;
    json_object_foreach (json_object_get(given, "hosts"), name, tariff) {
        struct host_name host;
        uint16_t port;
        if (host_parse_with_port(slice_str(name), &host, &port, &(struct err){0}) == 0)
            json_object_set(hosts, host_format(&host, port).text, tariff);
    }
    json_object_set_new(
        revision, "prices",
        json_pack("{s:o,s:O*}", "hosts", hosts, "models", json_object_get(given, "models")));
}

struct tariff prices_of_host(const json_t *revision, const struct host_name *host, uint16_t port)
{
    const json_t *hosts = json_object_get(json_object_get(revision, "prices"), "hosts");
    const json_t *given = hosts ? json_object_get(hosts, host_format(host, port).text) : NULL;
    if (hosts && !given)
        given = json_object_get(hosts, host_format(host, 0).text);
    if (json_object_get(given, "per_request")) {
        AUTO_JSON json_t *price = json_pack("{s:O}", "usd", json_object_get(given, "per_request"));
        return (struct tariff){TARIFF_PER_REQUEST, .per_request = cap_read(price, CAP_USD)};
    }
    if (given || strcmp(host->text, "api.anthropic.com") == 0 ||
        strcmp(host->text, "api.openai.com") == 0)
        return (struct tariff){TARIFF_MODELS, .models_at = json_text_at(given, "models_at", "/v1")};
    return (struct tariff){.kind = TARIFF_NONE};
}

static double number_at(const json_t *object, const char *key, double fallback)
{
    const json_t *value = json_object_get(object, key);
    return value ? json_number_value(value) : fallback;
}

bool prices_of_model(const json_t *revision, const char *model, struct model_price *out)
{
    const json_t *given =
        json_object_get(json_object_get(json_object_get(revision, "prices"), "models"), model);
    if (!given)
        return shipped_price(model, out);
    const json_t *long_context = json_object_get(given, "long_context");
    double input = number_at(given, "input", 0), write = number_at(given, "cache_write", input);
    *out = (struct model_price){
        .input = input,
        .output = number_at(given, "output", 0),
        .cache_read = number_at(given, "cache_read", input),
        .cache_write = write,
        .cache_write_long = number_at(given, "cache_write_long", write),
        .max_input = (uint64_t)json_integer_at(given, "max_input"),
        .max_output = (uint64_t)json_integer_at(given, "max_output"),
        .long_above = (uint64_t)json_integer_at(long_context, "above"),
        .long_input = number_at(long_context, "input", 1),
        .long_output = number_at(long_context, "output", 1),
    };
    return true;
}

int64_t prices_cost(const struct model_price *price, const struct model_tokens *tokens)
{
    uint64_t read =
        tokens->input + tokens->cache_read + tokens->cache_write + tokens->cache_write_long;
    bool is_long = price->long_above && read > price->long_above;
    double input = (double)tokens->input * price->input +
                   (double)tokens->cache_read * price->cache_read +
                   (double)tokens->cache_write * price->cache_write +
                   (double)tokens->cache_write_long * price->cache_write_long;
    double output = (double)tokens->output * price->output;
    double millionths =
        is_long ? input * price->long_input + output * price->long_output : input + output;
    /* Upwards, but not for an error of the arithmetic. */
    double cost = millionths * 1000 + 0.999;
    return cost < (double)CAP_MOST ? (int64_t)cost : CAP_MOST;
}
