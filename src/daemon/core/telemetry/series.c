#include "daemon/core/telemetry/series.h"

#include "base/mem.h"

#include <string.h>

/* Where all goes that there is no room for. */
#define OTHER "_other"

enum { MAX_PRINCIPALS = 256, MAX_SERIES = 128, LONGEST_VALUE = 128 };

static const double BOUNDS[] = {0.01, 0.05, 0.25, 1, 5, 30, 120, 600};
/* A histogram's cells follow those of its bounds. Any other series has only its sum. */
enum { CELL_COUNT = ARRAY_LEN(BOUNDS), CELL_SUM };

static void put_label(struct buf *out, const char *name, const char *value)
{
    buf_printf(out, "%s%s=\"", out->len ? "," : "", name);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            buf_printf(out, "\\%c", *value == '\n' ? 'n' : *value);
        else /* the format has no escape for other control characters */
            buf_append(out, (uint8_t)*value < ' ' || *value == 0x7f ? "?" : value, 1);
    }
    buf_printf(out, "\"");
}

static void put_labels(struct buf *out, const char *principal, const struct metric *metric,
                       const char *const values[])
{
    put_label(out, "principal", principal);
    for (size_t i = 0; i < SERIES_MAX_LABELS && metric->labels[i]; i++)
        put_label(out, metric->labels[i],
                  values && strlen(values[i]) <= LONGEST_VALUE ? values[i] : OTHER);
}

static json_t *member(json_t *object, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, make());
    return json_object_get(object, key);
}

static bool has_room(const json_t *object, const char *key, size_t most)
{
    return json_object_size(object) < most || json_object_get(object, key);
}

static void raise_cell(json_t *cells, size_t index, double amount)
{
    while (json_array_size(cells) <= index)
        json_array_append_new(cells, json_real(0));
    json_t *cell = json_array_get(cells, index);
    json_real_set(cell, json_real_value(cell) + amount);
}

void series_add(json_t *table, const char *principal, const struct metric *metric,
                const char *const values[], double amount)
{
    /* No principal can have that name, since a name starts with a letter or a digit. */
    principal = has_room(table, principal, MAX_PRINCIPALS) ? principal : OTHER;
    json_t *all = member(member(table, principal, json_object), metric->name, json_object);
    AUTO_BUF struct buf labels = {.max = KIB(4)};
    put_labels(&labels, principal, metric, values);
    if (!has_room(all, buf_str(&labels), MAX_SERIES)) {
        buf_consume(&labels, labels.len);
        put_labels(&labels, principal, metric, NULL);
    }
    json_t *cells = member(all, buf_str(&labels), json_array);
    if (!cells || amount < 0)
        return;
    if (metric->kind != METRIC_HISTOGRAM) {
        raise_cell(cells, 0, amount);
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(BOUNDS); i++)
        raise_cell(cells, i, amount <= BOUNDS[i]);
    raise_cell(cells, CELL_COUNT, 1);
    raise_cell(cells, CELL_SUM, amount);
}

void series_write_head(struct buf *out, const struct metric *metric)
{
    static const char *const kinds[] = {"counter", "gauge", "histogram"};
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
               kinds[metric->kind]);
}

static double cell(const json_t *cells, size_t index)
{
    return json_real_value(json_array_get(cells, index));
}

static void write_one(struct buf *out, const struct metric *metric, const char *labels,
                      const json_t *cells)
{
    const char *name = metric->name;
    if (metric->kind != METRIC_HISTOGRAM) {
        buf_printf(out, "%s{%s} %.15g\n", name, labels, cell(cells, 0));
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(BOUNDS); i++)
        buf_printf(out, "%s_bucket{%s,le=\"%g\"} %.15g\n", name, labels, BOUNDS[i], cell(cells, i));
    buf_printf(out, "%s_bucket{%s,le=\"+Inf\"} %.15g\n", name, labels, cell(cells, CELL_COUNT));
    buf_printf(out, "%s_sum{%s} %.15g\n", name, labels, cell(cells, CELL_SUM));
    buf_printf(out, "%s_count{%s} %.15g\n", name, labels, cell(cells, CELL_COUNT));
}

void series_write(struct buf *out, json_t *table, const char *scope, const struct metric *metric)
{
    series_write_head(out, metric);
    const char *principal, *labels;
    json_t *metrics, *cells;
    json_object_foreach (table, principal, metrics) {
        if (scope && strcmp(scope, principal) != 0)
            continue;
        json_object_foreach (json_object_get(metrics, metric->name), labels, cells)
            write_one(out, metric, labels, cells);
    }
}
