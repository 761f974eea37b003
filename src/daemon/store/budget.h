/* budget.h: accounts, the reservations that are open, and the tool calls that have failed. Writes
 * and results are as in store.h. */
#pragma once

#include "json/json.h"

/* `family` is empty unless it is a box's. One that is `kept` is never forgotten. */
void store_put_budget(const char *key, const char *family, bool kept, const json_t *record);
json_t *store_find_budget(const char *key);
/* Those that have not changed since then, unless a box of their family is still known. */
void store_forget_budgets(int64_t time);

void store_add_reservation(int64_t id, const json_t *record);
void store_delete_reservation(int64_t id);
/* Removes one, and returns it. */
json_t *store_take_reservation(void);

void store_note_failed_call(const char *key, const char *call, bool failed);
bool store_has_failed_call(const char *key, const char *call);
