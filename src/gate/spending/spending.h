#pragma once

#include "json/json.h"

/* An order whose op starts with "meter.". It may take *fd. */
void spending_follow(const json_t *order, int *fd);
