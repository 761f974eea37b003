/* trace.h: an event's place in a trace, and the span that it ends. Ids are derived from what is
 * stored, so an event that is sent twice has the same ones. */
#pragma once

#include "daemon/store/store.h"

/* An id of zeros is none. */
struct span_context {
    uint8_t trace[16], span[8];
};

/* As OTLP numbers them. */
enum span_kind { SPAN_INTERNAL = 1, SPAN_CLIENT = 3 };

struct trace_entry {
    struct span_context context; /* of the span that it ends, or else of the one that it is in */
    json_t *attributes;          /* who and where; for a span, also the conventions' */
    json_t *data;                /* as much as may be exported */

    /* If it ends a span. */
    char *name;
    enum span_kind kind;
    int64_t start;
    bool has_failed;
    uint8_t parent[8];
    struct span_context link; /* to its box, if the caller put it elsewhere */
};

bool trace_ends_span(const char *type);
void trace_entry_make(struct trace_entry *out, int64_t seq, const struct event_row *event,
                      bool with_content);
void trace_entry_free(struct trace_entry *entry);
