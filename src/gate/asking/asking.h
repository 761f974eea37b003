#pragma once

#include "json/json.h"

/* An order whose op starts with "ask.". It may take *fd. */
void asking_follow(const json_t *order, int *fd);
