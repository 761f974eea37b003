/* reports.h: what the gate says of boxes. It reads hostile bytes, so its word is checked, and what
 * does not pass is dropped. */
#pragma once

#include "json/json.h"

void reports_hear(const json_t *report);
void reports_hear_knock(const json_t *message);
void reports_hear_broken(const json_t *message);
