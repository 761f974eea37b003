#pragma once

#include "json/json.h"

/* An order whose op starts with "broker.". It may take *fd. */
void brokering_follow(const json_t *order, int *fd);
