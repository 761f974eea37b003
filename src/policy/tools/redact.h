/* redact.h: taking out of a tool's result what the agent is not to see. */
#pragma once

#include "json/json.h"

#define REDACTED "[redacted]"

/* Changes a result of tools/call in place. Each rule is {fields?, words?, texts?}: the names of
 * members, patterns of glob.h for whole words, and exact strings. Returns how many things went. */
size_t redact_result(const json_t *rules, json_t *result);
