/* A token is at least a byte, so text is bounded by its size. */
#include "policy/budget/survey.h"

#include "base/mem.h"

enum {
    MOST_VALUES = 500000, /* each takes far more memory than its text */
    MOST_CHOICES = 128,
};

enum endpoint bound_endpoint(const struct tariff *tariff, struct slice method, struct slice path)
{
    static const struct {
        const char *path;
        enum endpoint endpoint;
    } known[] = {
        {"messages", ENDPOINT_MESSAGES},          {"chat/completions", ENDPOINT_CHAT},
        {"responses", ENDPOINT_RESPONSES},        {"embeddings", ENDPOINT_EMBEDDINGS},
        {"messages/count_tokens", ENDPOINT_FREE}, {"responses/input_tokens", ENDPOINT_FREE},
    };
    if (slice_equals(method, "GET") || slice_equals(method, "HEAD"))
        return ENDPOINT_FREE;
    const char *base = tariff->models_at;
    if (!slice_equals(method, "POST") || !slice_skip(&path, base) ||
        (base[strlen(base) - 1] != '/' && !slice_skip(&path, "/")))
        return ENDPOINT_UNKNOWN;
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (slice_equals(path, known[i].path))
            return known[i].endpoint;
    return ENDPOINT_UNKNOWN;
}

static json_t *parse(struct slice body, struct err *e)
{
    size_t values = 0;
    bool in_string = false;
    for (size_t i = 0; i < body.len; i++) {
        uint8_t byte = body.ptr[i];
        in_string ^= byte == '"';
        i += in_string && byte == '\\';
        values += !in_string && (byte == ',' || byte == '[' || byte == '{');
    }
    if (values <= MOST_VALUES)
        return json_parse(body, e);
    err_set(e, &ERR_TOO_LARGE, "the request has more than %d values", MOST_VALUES);
    err_remedy(e, "Send less at once.");
    return NULL;
}

/* Raises *out to the member, if it is there. */
static int read_count(struct survey *s, const json_t *request, const char *key, json_int_t most,
                      uint64_t *out)
{
    const json_t *value = member(request, key);
    if (value && (json_integer_value(value) < 1 || json_integer_value(value) > most)) {
        err_set(s->e, &ERR_INVALID, "`%s` must be a whole number from 1 to %lld", key, most);
        return err_remedy(s->e, "Write it in plain digits.");
    }
    *out = max_u64(*out, (uint64_t)json_integer_value(value));
    return 0;
}

static int bound_output(struct survey *s, const json_t *request, const struct model_price *price,
                        uint64_t *out)
{
    static const char *const limits[] = {"max_tokens", "max_completion_tokens",
                                         "max_output_tokens"};
    uint64_t each = 0, choices = 1;
    for (size_t i = 0; i < ARRAY_LEN(limits); i++)
        if (read_count(s, request, limits[i], INT32_MAX, &each) < 0)
            return -1;
    if (read_count(s, request, "n", MOST_CHOICES, &choices) < 0)
        return -1;
    *out = choices * (each ? each : price->max_output);
    if (*out || s->endpoint == ENDPOINT_EMBEDDINGS)
        return 0;
    err_set(s->e, &ERR_INVALID, "the request sets no limit on its output");
    return err_remedy(s->e, "Set one, or ask the operator to give the model a `max_output`.");
}

static int bound_input(const struct survey *s, size_t size, const struct model_price *price,
                       struct model_tokens *out)
{
    if (s->is_opaque && !price->max_input) {
        err_set(s->e, &ERR_INVALID, "the size of a file or an earlier response is not known");
        return err_remedy(s->e, "Send it as text, or ask the operator to give the model a "
                                "`max_input`.");
    }
    uint64_t count = size + s->allowance;
    if (s->is_opaque)
        count = max_u64(count, price->max_input);
    uint64_t *dearest = &out->input;
    double rate = price->input;
    const struct {
        bool applies;
        double rate;
        uint64_t *count;
    } others[] = {{true, price->cache_read, &out->cache_read},
                  {s->caches, price->cache_write, &out->cache_write},
                  {s->caches_long, price->cache_write_long, &out->cache_write_long}};
    for (size_t i = 0; i < ARRAY_LEN(others); i++) {
        if (others[i].applies && others[i].rate > rate) {
            rate = others[i].rate;
            dearest = others[i].count;
        }
    }
    *dearest = count;
    return 0;
}

int bound_call(const json_t *revision, enum endpoint endpoint, struct slice body,
               struct call_bound *out, struct err *e)
{
    AUTO_JSON json_t *request = parse(body, e);
    if (!request)
        return -1;
    const char *model = word_at(request, "model", "?");
    if (!slice_to_str(slice_str(model), out->model, sizeof out->model) ||
        !prices_of_model(revision, model, &out->price)) {
        err_set(e, &ERR_INVALID, "the model '%.100s' has no price", model);
        return err_remedy(e, "Use another, or ask the operator to add it to `prices` in the "
                             "manifest and to make a new box.");
    }
    struct survey s = {.endpoint = endpoint, .e = e};
    struct model_tokens most = {0};
    if (survey_request(&s, request) < 0 ||
        bound_output(&s, request, &out->price, &most.output) < 0 ||
        bound_input(&s, body.len, &out->price, &most) < 0)
        return -1;
    out->cost = prices_cost(&out->price, &most);
    return 0;
}
