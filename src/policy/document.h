/* document.h: policy files and the manifest, read strictly into JSON of the same shape. */
#pragma once

#include "json/json.h"

enum { POLICY_MAX_SIZE = 256 * 1024, POLICY_MAX_DEPTH = 16 };

enum document_kind { DOCUMENT_POLICY, DOCUMENT_MANIFEST };

/* An error's cause starts with "NAME:LINE:COLUMN: ". `name` is only for that. */
json_t *policy_parse(struct slice yaml, const char *name, enum document_kind kind, struct err *e);
/* The JSON Schema of both kinds, for editors. It is made from the tables that policy_parse() reads
 * with, and docs/policy.schema.json is a copy. */
json_t *policy_schema(void);
