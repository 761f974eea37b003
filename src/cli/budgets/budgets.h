/* budgets.h: --budget. */
#pragma once

#include "cli/args.h"

value_parser value_budget;
/* Gives a request its `budget`, if the option is there. */
void budget_add_option(json_t *request, const struct args *args);
