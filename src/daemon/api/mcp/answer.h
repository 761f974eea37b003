/* answer.h: what a tool says, in a size that suits a model: one text, and perhaps images. */
#pragma once

#include "json/json.h"

enum { ANSWER_MAX_IMAGES = 8, ANSWER_MAX_IMAGE_BYTES = 3 * 1024 * 1024 /* of all together */ };

struct answer {
    struct buf text;
    json_t *images;
    size_t image_bytes;
    bool is_error;
};

void answer_init(struct answer *a);
void answer_free(struct answer *a);
/* On a line of its own. */
void answer_say(struct answer *a, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* Quotes at most `most` bytes: the head and the tail, with the size of what is cut between. That
 * counts `missing` bytes, which the middle of the text has already lost. Returns whether it cut. */
bool answer_quote(struct answer *a, struct slice text, size_t most, uint64_t missing);
/* False if it is no image that models take, or if there is no room for it. */
bool answer_show(struct answer *a, struct slice image);
/* In place of all that has been said. */
void answer_fail(struct answer *a, const struct err *e);
/* The result of tools/call. */
json_t *answer_describe(const struct answer *a);

/* By its first 12 bytes; NULL if it is no such image. */
const char *answer_image_type(struct slice bytes);
/* At most that many bytes, without a part of a character at the end. */
struct slice answer_shorten(struct slice text, size_t most);
