/* json.h: the one way in and out of JSON, and the API shapes that client and daemon both build. */
#pragma once

#include "base/buf.h"
#include "base/capture.h"
#include "base/err.h"

#include <jansson.h>

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* An object or array. Refuses duplicate keys and invalid UTF-8; strings may hold NUL. */
json_t *json_parse(struct slice text, struct err *e);
/* About how many values parsing this text would make, and never fewer. */
size_t json_count_values(struct slice json);
/* Appends compact JSON. */
void json_write(struct buf *out, const json_t *value);
/* A string from any bytes, with U+FFFD where they are not UTF-8. */
json_t *json_lossy(struct slice bytes);
/* The same from the first `most` bytes of a text. */
json_t *json_lossy_cut(const char *text, size_t most);
json_t *json_base64(struct slice bytes);
/* The API's exact text: a string where the bytes are UTF-8, otherwise {"base64": "..."}. */
json_t *json_exact(struct slice bytes);
/* count / 1000, as an integer where it is whole. */
json_t *json_thousandths(uint64_t count);
/* A string's bytes; none for any other value. */
struct slice json_slice(const json_t *value);
/* NULL unless it is a string without NUL. */
const char *json_plain_text(const json_t *value);
/* The member's whole number, or 0 if it has none. */
int64_t json_integer_at(const json_t *object, const char *key);
/* The member's string, or fallback if it has none. */
const char *json_text_at(const json_t *object, const char *key, const char *fallback);

/* {"error": {"code", "message", "remedy"}}, and back. Reading always returns -1. */
json_t *json_from_err(const struct err *e);
int json_to_err(const json_t *body, struct err *e);

/* Adds stdout, stderr, truncated and dropped_bytes to a result. */
void json_add_output(json_t *result, const struct capture output[2], bool base64);
