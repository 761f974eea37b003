#include "daemon/core/telemetry/otlp.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/telemetry/protobuf.h"
#include "daemon/core/telemetry/trace.h"
#include "daemon/store/exports.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

const char *const OTLP_SIGNALS[] = {"traces", "logs"};

/* Parsers refuse deep messages, so what lies deeper goes as JSON. */
enum { DEEPEST_VALUE = 8 };
enum { FULL_BATCH = 1024 * 1024, LARGEST_BATCH = 4 * 1024 * 1024 };

/* The numbers of opentelemetry-proto's fields. The two requests have the same outer ones. */
enum { REQUEST_RESOURCES = 1, RESOURCE = 1, RESOURCE_ATTRIBUTES = 1, RESOURCE_SCOPES = 2 };
enum { SCOPE = 1, SCOPE_NAME = 1, SCOPE_VERSION = 2, SCOPE_ITEMS = 2 };
enum { PAIR_KEY = 1, PAIR_VALUE = 2, LIST_VALUES = 1 };
enum { VALUE_STRING = 1, VALUE_BOOL, VALUE_INT, VALUE_DOUBLE, VALUE_ARRAY, VALUE_PAIRS };
enum { SPAN_TRACE = 1, SPAN_ID, SPAN_PARENT = 4, SPAN_NAME, SPAN_KIND, SPAN_START, SPAN_END };
enum { SPAN_ATTRIBUTES = 9, SPAN_LINKS = 13, SPAN_STATUS = 15, LINK_TRACE = 1, LINK_SPAN };
enum { STATUS_CODE = 3, STATUS_IS_ERROR = 2 };
enum { LOG_TIME = 1, LOG_SEVERITY, LOG_SEVERITY_TEXT, LOG_BODY = 5, LOG_ATTRIBUTES };
enum { LOG_TRACE = 9, LOG_SPAN, LOG_OBSERVED, LOG_EVENT };
enum { SEVERITY_INFO = 9, SEVERITY_WARN = 13 };

static const char WARNINGS[] =
    "box.failed box.rollback_failed budget.exhausted limit.hit network.denied network.failed "
    "network.lost secret.failed stop.made";

static void put_pairs(struct buf *out, unsigned field, const json_t *object, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_VALUE */
static void put_value(struct buf *out, unsigned field, const json_t *value, int depth)
{
    size_t opened = protobuf_open(out, field);
    if (json_is_string(value)) {
        protobuf_bytes(out, VALUE_STRING, json_slice(value));
    } else if (json_is_boolean(value)) {
        protobuf_varint(out, VALUE_BOOL, json_is_true(value));
    } else if (json_is_integer(value)) {
        protobuf_varint(out, VALUE_INT, (uint64_t)json_integer_value(value));
    } else if (json_is_real(value)) {
        protobuf_double(out, VALUE_DOUBLE, json_real_value(value));
    } else if (!json_is_null(value) && depth == DEEPEST_VALUE) {
        size_t text = protobuf_open(out, VALUE_STRING);
        json_write(out, value);
        protobuf_close(out, text);
    } else if (!json_is_null(value)) {
        size_t list = protobuf_open(out, json_is_array(value) ? VALUE_ARRAY : VALUE_PAIRS);
        for (size_t i = 0; i < json_array_size(value); i++)
            put_value(out, LIST_VALUES, json_array_get(value, i), depth + 1);
        put_pairs(out, LIST_VALUES, value, depth + 1);
        protobuf_close(out, list);
    }
    protobuf_close(out, opened);
}

/* NOLINTNEXTLINE(misc-no-recursion): likewise */
static void put_pairs(struct buf *out, unsigned field, const json_t *object, int depth)
{
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        size_t pair = protobuf_open(out, field);
        protobuf_text(out, PAIR_KEY, key);
        put_value(out, PAIR_VALUE, value, depth);
        protobuf_close(out, pair);
    }
}

static bool is_set(const uint8_t *id, size_t size)
{
    static const struct span_context none;
    return memcmp(id, &none, size) != 0;
}

static void put_id(struct buf *out, unsigned field, const uint8_t *id, size_t size)
{
    if (is_set(id, size))
        protobuf_bytes(out, field, slice_of(id, size));
}

static void put_context(struct buf *out, unsigned trace_field, unsigned span_field,
                        const struct span_context *context)
{
    put_id(out, trace_field, context->trace, sizeof context->trace);
    put_id(out, span_field, context->span, sizeof context->span);
}

static void put_time(struct buf *out, unsigned field, int64_t ms)
{
    protobuf_fixed64(out, field, (uint64_t)ms * 1000000);
}

static void put_span(struct buf *out, const struct event_row *event, const struct trace_entry *t)
{
    put_context(out, SPAN_TRACE, SPAN_ID, &t->context);
    put_id(out, SPAN_PARENT, t->parent, sizeof t->parent);
    protobuf_text(out, SPAN_NAME, t->name);
    protobuf_varint(out, SPAN_KIND, t->kind);
    put_time(out, SPAN_START, t->start < event->time ? t->start : event->time);
    put_time(out, SPAN_END, event->time);
    put_pairs(out, SPAN_ATTRIBUTES, t->attributes, 0);
    if (is_set(t->link.span, sizeof t->link.span)) {
        size_t link = protobuf_open(out, SPAN_LINKS);
        put_context(out, LINK_TRACE, LINK_SPAN, &t->link);
        protobuf_close(out, link);
    }
    if (t->has_failed) {
        size_t status = protobuf_open(out, SPAN_STATUS);
        protobuf_varint(out, STATUS_CODE, STATUS_IS_ERROR);
        protobuf_close(out, status);
    }
}

static void put_log(struct buf *out, const struct event_row *event, const struct trace_entry *t)
{
    bool warns = t->has_failed || text_list_has(slice_str(WARNINGS), ' ', event->type);
    AUTO_FREE char *name = mem_format("hutch.%s", event->type);
    put_time(out, LOG_TIME, event->time);
    protobuf_varint(out, LOG_SEVERITY, warns ? SEVERITY_WARN : SEVERITY_INFO);
    protobuf_text(out, LOG_SEVERITY_TEXT, warns ? "WARN" : "INFO");
    put_value(out, LOG_BODY, t->data, 0);
    /* Older collectors drop the field for an event's name. */
    json_object_set_new(t->attributes, "hutch.event.type", json_string(event->type));
    put_pairs(out, LOG_ATTRIBUTES, t->attributes, 0);
    put_context(out, LOG_TRACE, LOG_SPAN, &t->context);
    put_time(out, LOG_OBSERVED, event->time);
    protobuf_text(out, LOG_EVENT, name);
}

static void put_resource(struct buf *out)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    AUTO_JSON json_t *attributes =
        json_pack("{s:s,s:s,s:o}", "service.name", "hutch", "service.version", HUTCH_VERSION,
                  "host.name", json_lossy(slice_str(host)));
    size_t resource = protobuf_open(out, RESOURCE);
    put_pairs(out, RESOURCE_ATTRIBUTES, attributes, 0);
    protobuf_close(out, resource);
}

struct encoder {
    enum otlp_signal signal;
    size_t events_left;
    bool with_content;
    struct otlp_batch batch;
};

static bool add_event(int64_t seq, const struct event_row *event, void *context)
{
    struct encoder *en = context;
    struct otlp_batch *batch = &en->batch;
    batch->first = batch->first ? batch->first : seq;
    batch->last = seq;
    if (en->signal == OTLP_LOGS || (*event->box && trace_ends_span(event->type))) {
        struct trace_entry entry;
        trace_entry_make(&entry, seq, event, en->with_content);
        size_t item = protobuf_open(&batch->body, SCOPE_ITEMS);
        (en->signal == OTLP_LOGS ? put_log : put_span)(&batch->body, event, &entry);
        protobuf_close(&batch->body, item);
        trace_entry_free(&entry);
        batch->items++;
    }
    return --en->events_left && batch->body.len < FULL_BATCH;
}

struct otlp_batch otlp_encode(enum otlp_signal signal, int64_t after, size_t most,
                              bool with_content)
{
    struct encoder en = {signal, most, with_content, {.body.max = LARGEST_BATCH}};
    struct buf *out = &en.batch.body;
    size_t resources = protobuf_open(out, REQUEST_RESOURCES);
    put_resource(out);
    size_t scopes = protobuf_open(out, RESOURCE_SCOPES);
    size_t scope = protobuf_open(out, SCOPE);
    protobuf_text(out, SCOPE_NAME, "hutch");
    protobuf_text(out, SCOPE_VERSION, HUTCH_VERSION);
    protobuf_close(out, scope);
    store_export_events(after, add_event, &en);
    protobuf_close(out, scopes);
    protobuf_close(out, resources);
    return en.batch;
}
