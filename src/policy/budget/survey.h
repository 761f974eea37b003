/* survey.h: what a request to a model holds, beyond its size, that bears on its cost. Private to
 * this folder. */
#pragma once

#include "policy/budget/bound.h"

#include <string.h>

struct survey {
    enum endpoint endpoint;
    uint64_t allowance, largest_tool, tool_references;
    bool is_opaque; /* some of its input is elsewhere, or is larger than it looks */
    bool caches, caches_long;
    struct err *e;
};

/* Fills a survey that has only its endpoint and its `e`. */
int survey_request(struct survey *s, json_t *request);

/* NULL if it is absent or null. */
static inline json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* "?" for what is not plain text. */
static inline const char *word_at(const json_t *object, const char *key, const char *fallback)
{
    const json_t *value = member(object, key);
    const char *text = json_plain_text(value);
    if (!value)
        return fallback;
    return text && *text ? text : "?";
}
