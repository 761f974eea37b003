/* secrets.h: what a secret's value may be, and the named ones of `hutch secret set`. No error here
 * quotes a value, and the API has no way to read one. */
#pragma once

#include "json/json.h"

enum { SECRET_MAX_SIZE = 16 * 1024, SECRET_MAX_NAME = 128 };

/* `name` is for the error. */
int secret_check_value(const char *name, struct slice value, struct err *e);
int secret_check_json(const char *name, const json_t *value, struct err *e);

/* These two also start to bring the boxes that use the entry up to date: see doors_await_store().
 */
int secrets_set(const char *name, const json_t *value, struct err *e);
int secrets_delete(const char *name, struct err *e);
/* *value is a string of the caller's, or NULL if there is no such entry. */
int secrets_get(const char *name, json_t **value, struct err *e);
/* [{name, created_at, updated_at}], by name. */
json_t *secrets_list(const char *after, size_t limit);
