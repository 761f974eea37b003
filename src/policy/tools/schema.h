/* schema.h: checking a value against a tool's JSON Schema, both of which may be hostile. The
 * keywords that are enforced are listed in docs/tools.md; any other passes. The work is bounded. */
#pragma once

#include "json/json.h"

/* `label` names the value in an error, which quotes none of it but its members' names. */
int schema_check(const json_t *schema, const json_t *value, const char *label, struct err *e);
/* Equality in which 1 is 1.0. */
bool schema_same(const json_t *a, const json_t *b);
