/* model_usage.h: the tokens that a model's reply says it used, read as the reply goes by. It takes
 * one JSON object or a stream of events, of Anthropic's Messages or of OpenAI's Chat Completions,
 * Responses and Embeddings, in any pieces and in constant memory. */
#pragma once

#include "base/buf.h"

enum { MODEL_MAX_NAME = 127, MODEL_USAGE_COUNTS = 8, MODEL_USAGE_DEPTH = 5 };

/* No token is in two of these. */
struct model_tokens {
    uint64_t input, output, cache_read, cache_write, cache_write_long;
};

/* Start one zeroed. */
struct model_usage {
    char model[MODEL_MAX_NAME + 1]; /* printable ASCII; empty until the reply names one */
    bool is_over;                   /* the reply has come to its proper end */

    /* The rest is the reader's. */
    int mode;
    size_t line_at;
    uint64_t counts[MODEL_USAGE_COUNTS];
    bool has_input, has_output, is_garbled;
    struct model_usage_event {
        size_t depth, text_len;
        size_t path_ends[MODEL_USAGE_DEPTH + 1];
        bool in_string, in_escape, in_word, after_colon;
        char text[MODEL_MAX_NAME + 1], path[160], type[32];
        bool has_output;
    } event;
};

void model_usage_feed(struct model_usage *usage, struct slice bytes);
/* The body has ended in good order. */
void model_usage_end(struct model_usage *usage);
/* Gives what has been seen, and returns whether that is the whole account. Without `has_output`,
 * as for embeddings, no count of output is waited for. */
bool model_usage_tokens(const struct model_usage *usage, bool has_output, struct model_tokens *out);
