/* event_text.h: an event's data as one line for people. */
#pragma once

#include "json/json.h"

/* Not yet escaped. */
void event_text_put(struct buf *out, const json_t *event);
bool event_is_trouble(const json_t *event);
