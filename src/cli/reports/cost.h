/* cost.h: the API's CostReport, on stdout. */
#pragma once

#include "json/json.h"

void cost_print_table(const json_t *report);
/* No cell of it is taken for a formula, whatever a workflow is called. */
void cost_print_csv(const json_t *report);
