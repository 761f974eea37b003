/* exports.h: how far the collector has got with the events. Writes and results are as in store.h.
 */
#pragma once

#include "daemon/store/store.h"

struct export_mark {
    int64_t sent; /* the last event that needs no sending */
    int64_t lost; /* how many were never taken */
};

struct export_mark store_get_export_mark(const char *signal);
void store_put_export_mark(const char *signal, struct export_mark mark);
/* The number of the newest event, or 0. */
int64_t store_export_end(void);

/* Returns whether to go on. */
typedef bool export_visitor(int64_t seq, const struct event_row *event, void *context);
void store_export_events(int64_t after, export_visitor *visit, void *context);
/* {data, traceparent} of the `command.started` that belongs to a later event. */
json_t *store_find_command_start(const char *box, int64_t process, int64_t before);
