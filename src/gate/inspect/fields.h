/* fields.h: finding and changing the headers of a message. */
#pragma once

#include "gate/inspect/exchange.h"

/* Keeps the bytes that are put in a message. Start one zeroed. */
struct shelf {
    struct shelved *last;
    size_t size;
};

uint8_t *shelf_copy(struct shelf *shelf, struct slice bytes);
struct slice shelf_keep(struct shelf *shelf, struct slice bytes);
void shelf_free(struct shelf *shelf);

/* Names are compared as the laxest servers do: in any case, and with _ and . the same as -. */
bool field_is(struct slice name, const char *other);
/* `patterns` ends with NULL. Each may start or end with *. */
bool field_is_among(struct slice name, const char *const *patterns);

/* The first value, or an empty one. */
struct slice message_get(const struct message *message, const char *name);
bool message_has(const struct message *message, const char *name);
void message_remove(struct message *message, const char *name);
/* Leaves one header of that name, at the end. Both must last as long as the message is used. */
void message_set(struct message *message, struct slice name, struct slice value);

struct slice target_path(struct slice target);
struct slice target_query(struct slice target);
/* Takes the next parameter, still encoded. Some servers split at ; as well, so this does. */
bool query_next(struct slice *query, struct slice *name, struct slice *value);
/* field_is_among() for a name that is still encoded. */
bool parameter_is_among(struct slice name, const char *const *patterns);
