/* pins.h: the sets of tool definitions that each server's name has had. Writes are as in store.h.
 */
#pragma once

#include "json/json.h"

enum pin_state { PIN_UNKNOWN, PIN_HELD, PIN_ACCEPTED };

enum pin_state store_pin_state(const char *server, const char *digest);
/* Only a server's last few that are held are kept. */
void store_add_pin(const char *server, const char *digest, const json_t *tools, const char *box,
                   bool accepted);
void store_accept_pin(const char *server, const char *digest);
/* The tools that were accepted last, or NULL if none ever were. */
json_t *store_accepted_tools(const char *server);
/* {server, digest, tools, box, seen_at, accepted_at}, or NULL. `server` may be NULL for any. */
json_t *store_next_pin(const char *server, int64_t *after);
