/* events.h: the one stream of what happened, each event tied to a box and those behind it. */
#pragma once

#include "daemon/core/box.h"
#include "daemon/store/store.h"

/* Whose word it is. What the guest says is advice. */
#define SOURCE_HOST "host"
#define SOURCE_GUEST "guest"

#define EVENT_BOX_CREATED "box.created"

extern struct bell events_added;

/* Takes data. */
void events_add(const struct box *box, const char *type, const char *source, json_t *data);
/* The same, for what a request with this trace has caused. */
void events_add_traced(const struct box *box, const char *type, const struct traceparent *trace,
                       json_t *data);
/* For what a principal did without a box: `box`, `session` and `workflow` are empty. */
void events_add_own(const char *principal, const char *type, json_t *data);
/* The id of the box that is meant, even if only its events are left; the caller frees it. */
char *events_find_box(const struct caller *caller, const char *id_or_name, struct err *e);
