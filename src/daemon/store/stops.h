/* stops.h: the stops in force, as store.h keeps other things. */
#pragma once

#include "json/json.h"

void store_add_stop(const json_t *record);
void store_delete_stop(const char *id);
/* An array of all, oldest first; NULL if they cannot all be read. */
json_t *store_get_stops(void);
