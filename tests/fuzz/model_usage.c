/* A reply's usage is the same however it arrives, and any request is bounded or refused. */
#include "fuzz.h"

#include "policy/budget/bound.h"
#include "policy/budget/caps.h"

static bool read_usage(struct slice input, size_t size, struct model_usage *usage,
                       struct model_tokens *tokens)
{
    for (struct slice piece; input.len;) {
        slice_take(&input, min_u64(size, input.len), &piece);
        model_usage_feed(usage, piece);
    }
    model_usage_end(usage);
    return model_usage_tokens(usage, true, tokens);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = slice_of(data, size);
    struct model_usage whole = {0}, pieced = {0};
    struct model_tokens a, b;
    assert(read_usage(input, size, &whole, &a) ==
           read_usage(input, fuzz_piece_size(input), &pieced, &b));
    assert(memcmp(&a, &b, sizeof a) == 0 && strcmp(whole.model, pieced.model) == 0);
    struct call_bound bound;
    assert(shipped_price("gpt-5.5", &bound.price));
    int64_t cost = prices_cost(&bound.price, &a);
    assert(cost >= 0 && cost <= CAP_MOST);

    for (enum endpoint endpoint = ENDPOINT_MESSAGES; endpoint <= ENDPOINT_EMBEDDINGS; endpoint++)
        if (bound_call(NULL, endpoint, input, &bound, &(struct err){0}) == 0)
            assert(bound.cost >= prices_cost(&bound.price, &(struct model_tokens){.input = size}));
    return 0;
}
