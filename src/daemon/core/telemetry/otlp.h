/* otlp.h: stored events as the body of an OTLP/HTTP request. */
#pragma once

#include "base/buf.h"

enum otlp_signal { OTLP_TRACES, OTLP_LOGS, OTLP_SIGNAL_COUNT };
/* As in the URL, the manifest and the store. */
extern const char *const OTLP_SIGNALS[OTLP_SIGNAL_COUNT];

struct otlp_batch {
    int64_t first, last; /* the events that it covers; 0 if there are none */
    size_t items;        /* spans or log records; most events end no span */
    struct buf body;     /* the caller's to free */
};

/* Of at most `most` of the events that follow `after`, and about a MiB. */
struct otlp_batch otlp_encode(enum otlp_signal signal, int64_t after, size_t most,
                              bool with_content);
