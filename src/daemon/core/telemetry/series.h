/* series.h: numbers with labels, in bounded room, and Prometheus's text format for them. */
#pragma once

#include "json/json.h"

enum { SERIES_MAX_LABELS = 3 };

struct metric {
    const char *name;
    enum { METRIC_COUNTER, METRIC_GAUGE, METRIC_HISTOGRAM } kind;
    const char *help;
    const char *labels[SERIES_MAX_LABELS];
};

/* `table` is an object that starts empty. There is a value for each of the metric's labels. Each
 * principal has room of its own, so that nobody's use shows in another's. A histogram takes
 * `amount` as one observation, in seconds. */
void series_add(json_t *table, const char *principal, const struct metric *metric,
                const char *const values[], double amount);
void series_write_head(struct buf *out, const struct metric *metric);
/* With its head. `scope` is the one principal to show, or NULL for all. */
void series_write(struct buf *out, json_t *table, const char *scope, const struct metric *metric);
