/* rows.h: the format of agents.yaml, read strictly into JSON of the same shape. No I/O. */
#pragma once

#include "json/json.h"

/* The rows by name. An error's cause starts with "NAME:LINE:COLUMN: ". */
json_t *rows_parse(struct slice yaml, const char *name, struct err *e);
/* A row's text, with the members of `values` in place of ${url}, ${secret} and ${placeholder}. */
json_t *rows_expand(const char *text, const json_t *values);
