/* list.h: JSON arrays used as sets. NULL is an empty one. */
#pragma once

#include "json/json.h"

bool list_has(const json_t *list, const json_t *item);
bool list_has_text(const json_t *list, const char *text);
/* Takes item, and appends it unless it is there. */
void list_add(json_t *list, json_t *item);
const char *list_text(const json_t *list, size_t index);
/* Appends the first few strings with commas between, and says how many more there are. */
void list_summarise(struct buf *out, const json_t *list);
