#include "daemon/core/telemetry/trace.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/reason.h"
#include "daemon/core/telemetry/content.h"
#include "daemon/store/exports.h"
#include "daemon/store/ledger.h"
#include "wire/http_syntax.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdlib.h>

/* What a span is made from. */
struct sources {
    const json_t *data, *account;
    const json_t *start; /* of a command */
    const char *traceparent;
};

static void derive(uint8_t *id, size_t size, const char *box, const char *what, int64_t number)
{
    AUTO_FREE char *text = mem_format("%s %s %" PRId64, box, what, number);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)text, strlen(text), digest);
    memcpy(id, digest, size);
}

static bool take_id(struct slice *in, uint8_t *id, size_t size)
{
    struct slice digits;
    if (!slice_split(in, '-', &digits) || digits.len != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++) {
        int high = http_hex_value(digits.ptr[2 * i]), low = http_hex_value(digits.ptr[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        id[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

/* Leaves *out alone if it is NULL or empty. */
static bool read_traceparent(const char *traceparent, struct span_context *out)
{
    struct slice text = slice_str(traceparent ? traceparent : "");
    struct span_context read;
    uint8_t version;
    if (!take_id(&text, &version, 1) || !take_id(&text, read.trace, sizeof read.trace) ||
        !take_id(&text, read.span, sizeof read.span))
        return false;
    *out = read;
    return true;
}

/* What the box's own span hangs from: its creator's span, the box that it was forked from, or
 * nothing. */
static struct span_context above_box(const char *box, const json_t *account)
{
    struct span_context above = {0};
    if (!read_traceparent(json_text_at(account, "traceparent", NULL), &above))
        derive(above.trace, sizeof above.trace, json_text_at(account, "family", box), "trace", 0);
    const char *parent = json_text_at(account, "traced_under", NULL);
    if (parent)
        derive(above.span, sizeof above.span, parent, "box", 0);
    return above;
}

static void set_text(struct trace_entry *t, const char *name, const char *text)
{
    if (text && *text)
        json_object_set_new(t->attributes, name, json_string(text));
}

static void copy(struct trace_entry *t, const char *name, const json_t *from, const char *key)
{
    json_t *value = json_object_get(from, key);
    if (value && !json_is_null(value))
        json_object_set(t->attributes, name, value);
}

static void fail(struct trace_entry *t, const char *type)
{
    t->has_failed = true;
    set_text(t, "error.type", type);
}

static void describe_box(struct trace_entry *t, const struct sources *s)
{
    const char *reason = json_text_at(s->data, "reason", "");
    t->name = mem_format("box %s", json_text_at(s->account, "profile", "default"));
    if (s->account)
        t->start = json_integer_at(s->account, "created_at");
    set_text(t, "hutch.reason", reason);
    if (strcmp(reason, REASON_INFRASTRUCTURE) == 0 || strcmp(reason, REASON_OOM) == 0 ||
        strcmp(reason, REASON_BUDGET) == 0)
        fail(t, reason);
}

static void describe_command(struct trace_entry *t, const struct sources *s)
{
    const char *reason = json_text_at(s->data, "reason", json_text_at(s->data, "error", ""));
    t->name = mem_strdup("command");
    copy(t, "hutch.process", s->data, "process");
    copy(t, "process.exit.code", s->data, "exit_code");
    copy(t, "process.command_line", s->start, "command");
    set_text(t, "hutch.reason", reason);
    if (strcmp(reason, REASON_EXITED) != 0 || json_integer_at(s->data, "exit_code"))
        fail(t, reason);
}

static void describe_code(struct trace_entry *t, const struct sources *s)
{
    const char *reason = json_text_at(s->data, "reason", "");
    t->name = mem_strdup("code");
    set_text(t, "hutch.reason", reason);
    if (strcmp(reason, "finished") != 0)
        fail(t, reason);
}

static void describe_browser_action(struct trace_entry *t, const struct sources *s)
{
    const char *outcome = json_text_at(s->data, "outcome", "");
    t->name = mem_format("browser %s", json_text_at(s->data, "action", ""));
    set_text(t, "hutch.reason", outcome);
    if (strcmp(outcome, "ok") != 0)
        fail(t, outcome);
}

static void describe_connection(struct trace_entry *t, const struct sources *s)
{
    t->name = mem_strdup("connection");
    t->kind = SPAN_CLIENT;
    copy(t, "server.address", s->data, "host");
    copy(t, "server.port", s->data, "port");
    copy(t, "hutch.bytes_up", s->data, "bytes_up");
    copy(t, "hutch.bytes_down", s->data, "bytes_down");
}

static void describe_model_call(struct trace_entry *t, const struct sources *s)
{
    const char *model = json_text_at(s->data, "model", "");
    t->name = mem_format("chat%s%s", *model ? " " : "", model);
    t->kind = SPAN_CLIENT;
    set_text(t, "gen_ai.operation.name", "chat");
    set_text(t, "gen_ai.request.model", model);
    copy(t, "gen_ai.provider.name", s->data, "provider");
    /* The conventions count cached tokens among the input, and the event does not. */
    uint64_t input = (uint64_t)json_integer_at(s->data, "input_tokens") +
                     (uint64_t)json_integer_at(s->data, "cache_read_tokens") +
                     (uint64_t)json_integer_at(s->data, "cache_write_tokens");
    json_object_set_new(t->attributes, "gen_ai.usage.input_tokens",
                        json_integer((json_int_t)input));
    copy(t, "gen_ai.usage.output_tokens", s->data, "output_tokens");
    copy(t, "gen_ai.usage.cache_read.input_tokens", s->data, "cache_read_tokens");
    copy(t, "gen_ai.usage.cache_creation.input_tokens", s->data, "cache_write_tokens");
    copy(t, "server.address", s->data, "host");
    copy(t, "hutch.cost.usd", s->data, "usd");
    copy(t, "hutch.cost.estimated", s->data, "estimated");
    int64_t status = json_integer_at(s->data, "status");
    AUTO_FREE char *code = mem_format("%" PRId64, status);
    if (status / 100 != 2)
        fail(t, status ? code : "no_reply");
}

static void describe_tool_call(struct trace_entry *t, const struct sources *s)
{
    const char *decision = json_text_at(s->data, "decision", "");
    t->name = mem_format("execute_tool %s", json_text_at(s->data, "tool", ""));
    set_text(t, "gen_ai.operation.name", "execute_tool");
    set_text(t, "gen_ai.tool.type", "extension");
    copy(t, "gen_ai.tool.name", s->data, "tool");
    /* Not every backend keeps a structured attribute of a span, so the conventions allow JSON. */
    AUTO_FREE char *arguments = json_dumps(json_object_get(s->data, "arguments"), JSON_COMPACT);
    set_text(t, "gen_ai.tool.call.arguments", arguments);
    copy(t, "hutch.tool.server", s->data, "server");
    set_text(t, "hutch.tool.decision", decision);
    copy(t, "hutch.cost.usd", s->data, "usd");
    if (strcmp(decision, "deny") == 0 || strcmp(decision, "rejected") == 0)
        fail(t, decision);
    else if (json_is_true(json_object_get(s->data, "is_error")))
        fail(t, "tool_error");
}

typedef void describer(struct trace_entry *t, const struct sources *s);

static describer *describer_of(const char *type)
{
    static const struct {
        const char *type;
        describer *describe;
    } spans[] = {
        {"box.ended", describe_box},
        {"command.ended", describe_command},
        {"code.ended", describe_code},
        {"network.closed", describe_connection},
        {"model.called", describe_model_call},
        {"tool.called", describe_tool_call},
        {"browser.ended", describe_browser_action},
    };
    for (size_t i = 0; i < ARRAY_LEN(spans); i++)
        if (strcmp(spans[i].type, type) == 0)
            return spans[i].describe;
    return NULL;
}

bool trace_ends_span(const char *type)
{
    return describer_of(type);
}

static bool is_in_command(const struct event_row *event)
{
    return text_starts_with(event->type, "command.") && json_integer_at(event->data, "process");
}

static void place(struct trace_entry *t, int64_t seq, const struct event_row *event,
                  const struct sources *s)
{
    struct span_context above = above_box(event->box, s->account), box = above;
    derive(box.span, sizeof box.span, event->box, "box", 0);
    t->context = box;
    if (strcmp(event->type, "box.ended") == 0) {
        memcpy(t->parent, above.span, sizeof t->parent);
    } else if (is_in_command(event) || trace_ends_span(event->type)) {
        if (read_traceparent(s->traceparent, &t->context))
            t->link = box;
        memcpy(t->parent, t->context.span, sizeof t->parent);
        derive(t->context.span, sizeof t->context.span, event->box,
               is_in_command(event) ? "command" : "event",
               is_in_command(event) ? json_integer_at(s->data, "process") : seq);
    }
}

static json_t *find_start(int64_t seq, const struct event_row *event)
{
    if (!is_in_command(event))
        return NULL;
    return store_find_command_start(event->box, json_integer_at(event->data, "process"), seq + 1);
}

void trace_entry_make(struct trace_entry *t, int64_t seq, const struct event_row *event,
                      bool with_content)
{
    int64_t duration = json_integer_at(event->data, "duration_ms");
    *t = (struct trace_entry){
        .attributes = json_pack("{s:I}", "hutch.event.seq", (json_int_t)seq),
        .data = content_select(event->type, event->data, with_content),
        .kind = SPAN_INTERNAL,
        /* A guest's word may be anything. */
        .start = event->time - (duration > 0 && duration < event->time ? duration : 0),
    };
    set_text(t, "hutch.source", event->source);
    set_text(t, "hutch.principal", event->principal);
    set_text(t, "hutch.box.id", event->box);
    set_text(t, "gen_ai.conversation.id", event->session);
    set_text(t, "gen_ai.workflow.name", event->workflow);
    if (!*event->box)
        return;
    AUTO_JSON json_t *account = store_find_account(event->box, event->principal, true);
    AUTO_JSON json_t *start = find_start(seq, event);
    AUTO_JSON json_t *command =
        start ? content_select("command.started", json_object_get(start, "data"), with_content)
              : NULL;
    const struct sources sources = {t->data, account, command,
                                    json_text_at(start, "traceparent", event->traceparent)};
    copy(t, "hutch.profile", account, "profile");
    place(t, seq, event, &sources);
    describer *describe = describer_of(event->type);
    if (describe)
        describe(t, &sources);
}

void trace_entry_free(struct trace_entry *entry)
{
    json_decref(entry->attributes);
    json_decref(entry->data);
    free(entry->name);
}
