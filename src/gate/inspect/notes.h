/* notes.h: what is remembered of a box between its requests, until exchange_forget_box(). */
#pragma once

#include "gate/box.h"

/* Borrowed, or NULL. */
const json_t *notes_get(const struct box *box, const char *topic, const char *key);
/* Takes the value. A topic keeps the `most` keys that were set last. */
void notes_set(const struct box *box, const char *topic, const char *key, json_t *value,
               size_t most);
