/* access.h: the keys' records, and the port that the daemon last chose. Writes and results are as
 * in store.h. */
#pragma once

#include "json/json.h"

/* Returns its place among the keys. */
int64_t store_add_key(const char *id, const json_t *record);
void store_delete_key(const char *id);
/* The first after *after, which starts as 0 and is then moved to it. */
json_t *store_next_key(int64_t *after);

void store_put_loopback_port(uint16_t port);
/* 0 if there has been none. */
uint16_t store_get_loopback_port(void);
