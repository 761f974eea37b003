/* rule_text.h: the one spelling of a rule, as --allow takes it. */
#pragma once

#include "json/json.h"

enum { RULE_MAX_TEXT = 128 * 1024 };

/* A string, for a rule as rule.h has it. It holds no single quote and no control character. */
json_t *rule_text(const json_t *rule);
/* The ports of a rule that names none. */
json_t *rule_default_ports(void);
