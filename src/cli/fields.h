/* fields.h: members of the API's objects. A missing member reads as false, zero or empty. */
#pragma once

#include "base/units.h"
#include "json/json.h"

bool field_is_true(const json_t *object, const char *key);
bool field_is(const json_t *object, const char *key, const char *text);
const char *field_text(const json_t *object, const char *key);
/* The member, which is made an empty object if it is missing. */
json_t *field_object(json_t *object, const char *key);
/* How far a timestamp is from now, in either direction. */
struct unit_text field_time_from_now(const json_t *object, const char *key);
/* Appends an object as `key=value key=value`, not yet escaped. */
void field_put_pairs(struct buf *out, json_t *object);
/* Appends exact text as its bytes, and any other value as JSON. */
void field_put_value(struct buf *out, const json_t *value);
/* Appends the values of an array, with commas between. */
void field_put_list(struct buf *out, const json_t *array);
