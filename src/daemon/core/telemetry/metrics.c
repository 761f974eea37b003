#include "daemon/core/telemetry/metrics.h"

#include "base/mem.h"
#include "daemon/core/telemetry/export.h"
#include "daemon/core/telemetry/ledger.h"
#include "daemon/core/telemetry/series.h"

#include <inttypes.h>
#include <string.h>

enum metric_id {
    BOXES,
    EVENTS,
    BOXES_ENDED,
    COMMANDS,
    COMMAND_TIME,
    MODEL_CALLS,
    MODEL_TIME,
    TOKENS,
    TOOL_CALLS,
    TOOL_TIME,
    APPROVALS,
    SPEND,
    OUTCOMES,
    EXPORT_PENDING, /* from here on, the owner's alone */
    EXPORT_LOST,
    EXPORT_FAILURES,
};

/* clang-format off */
static const struct metric METRICS[] = {
    [BOXES] = {"hutch_boxes", METRIC_GAUGE, "Boxes that have not ended.", {"state", "isolation"}},
    [EVENTS] = {"hutch_events_total", METRIC_COUNTER, "Events of the timeline.", {"type"}},
    [BOXES_ENDED] = {"hutch_boxes_ended_total", METRIC_COUNTER,
        "Boxes that have ended.", {"reason"}},
    [COMMANDS] = {"hutch_commands_total", METRIC_COUNTER, "Commands that have ended.", {"reason"}},
    [COMMAND_TIME] = {"hutch_command_duration_seconds", METRIC_HISTOGRAM,
        "How long commands ran.", {0}},
    [MODEL_CALLS] = {"hutch_model_calls_total", METRIC_COUNTER,
        "Metered calls to models.", {"provider", "model", "result"}},
    [MODEL_TIME] = {"hutch_model_call_duration_seconds", METRIC_HISTOGRAM,
        "How long calls to models took.", {"provider"}},
    [TOKENS] = {"hutch_model_tokens_total", METRIC_COUNTER,
        "Tokens of metered calls.", {"provider", "model", "kind"}},
    [TOOL_CALLS] = {"hutch_tool_calls_total", METRIC_COUNTER,
        "Calls to brokered tools.", {"tool", "decision", "result"}},
    [TOOL_TIME] = {"hutch_tool_call_duration_seconds", METRIC_HISTOGRAM,
        "How long calls to tools took.", {0}},
    [APPROVALS] = {"hutch_approvals_total", METRIC_COUNTER,
        "Requests for approval that are settled.", {"answer"}},
    [SPEND] = {"hutch_spend_dollars_total", METRIC_COUNTER,
        "What models, tools and paid APIs have cost.", {"workflow", "kind"}},
    [OUTCOMES] = {"hutch_outcomes_total", METRIC_COUNTER,
        "Outcomes that were recorded.", {"workflow", "outcome"}},
    [EXPORT_PENDING] = {"hutch_export_pending_events", METRIC_GAUGE,
        "Events that wait for the collector.", {0}},
    [EXPORT_LOST] = {"hutch_export_lost_events_total", METRIC_COUNTER,
        "Events that the collector refused, or that were forgotten before it took them.", {0}},
    [EXPORT_FAILURES] = {"hutch_export_failures_total", METRIC_COUNTER,
        "Attempts to export that failed.", {0}},
};
/* clang-format on */

static json_t *counted;

#define COUNT(box, id, amount, ...)                                                                \
    series_add(counted, (box)->principal, &METRICS[id],                                            \
               (const char *const[SERIES_MAX_LABELS]){__VA_ARGS__}, amount)

static double number_at(const json_t *data, const char *key)
{
    return json_number_value(json_object_get(data, key));
}

static void note_model_call(const struct box *box, const json_t *data)
{
    static const char *const kinds[][2] = {{"input", "input_tokens"},
                                           {"output", "output_tokens"},
                                           {"cache_read", "cache_read_tokens"},
                                           {"cache_write", "cache_write_tokens"}};
    const char *provider = json_text_at(data, "provider", "");
    const char *model = json_text_at(data, "model", "");
    COUNT(box, MODEL_CALLS, 1, provider, model,
          json_integer_at(data, "status") / 100 == 2 ? "ok" : "error");
    COUNT(box, MODEL_TIME, number_at(data, "duration_ms") / 1000, provider);
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (number_at(data, kinds[i][1]) > 0)
            COUNT(box, TOKENS, number_at(data, kinds[i][1]), provider, model, kinds[i][0]);
}

void metrics_note(const struct box *box, const char *type, const json_t *data)
{
    counted = counted ? counted : json_object();
    COUNT(box, EVENTS, 1, type);
    struct charge charge = ledger_charge_of(type, data);
    if (charge.model > 0 || charge.tools > 0)
        COUNT(box, SPEND, charge.model + charge.tools, box->workflow,
              charge.model > 0 ? "model" : "tools");
    double seconds = number_at(data, "duration_ms") / 1000;
    if (strcmp(type, "box.ended") == 0) {
        COUNT(box, BOXES_ENDED, 1, json_text_at(data, "reason", ""));
    } else if (strcmp(type, "command.ended") == 0) {
        COUNT(box, COMMANDS, 1, json_text_at(data, "reason", "refused"));
        COUNT(box, COMMAND_TIME, seconds, NULL);
    } else if (strcmp(type, "model.called") == 0) {
        note_model_call(box, data);
    } else if (strcmp(type, "tool.called") == 0) {
        COUNT(box, TOOL_CALLS, 1, json_text_at(data, "tool", ""),
              json_text_at(data, "decision", ""),
              json_is_true(json_object_get(data, "is_error")) ? "error" : "ok");
        COUNT(box, TOOL_TIME, seconds, NULL);
    } else if (strcmp(type, "approval.answered") == 0) {
        COUNT(box, APPROVALS, 1, json_text_at(data, "answer", ""));
    } else if (strcmp(type, "outcome.recorded") == 0) {
        COUNT(box, OUTCOMES, 1, box->workflow, json_text_at(data, "outcome", ""));
    }
}

static void write_boxes(struct buf *out, const char *scope)
{
    AUTO_JSON json_t *table = json_object();
    const struct box *box;
    LIST_FOREACH (box, &live_boxes, link) {
        if (scope && strcmp(scope, box->principal) != 0)
            continue;
        AUTO_JSON json_t *shown = box_describe(box);
        const char *values[] = {json_text_at(shown, "state", ""),
                                json_text_at(shown, "isolation", "")};
        series_add(table, box->principal, &METRICS[BOXES], values, 1);
    }
    series_write(out, table, scope, &METRICS[BOXES]);
}

static void write_export(struct buf *out, size_t id)
{
    series_write_head(out, &METRICS[id]);
    for (enum otlp_signal signal = 0; signal < OTLP_SIGNAL_COUNT; signal++) {
        struct export_figures f = export_figures_of(signal);
        buf_printf(out, "%s{signal=\"%s\"} %" PRId64 "\n", METRICS[id].name, OTLP_SIGNALS[signal],
                   id == EXPORT_PENDING ? f.pending
                   : id == EXPORT_LOST  ? f.lost
                                        : f.failures);
    }
}

void metrics_write(struct buf *out, const char *scope)
{
    write_boxes(out, scope);
    for (size_t id = EVENTS; id < EXPORT_PENDING; id++)
        series_write(out, counted, scope, &METRICS[id]);
    for (size_t id = EXPORT_PENDING; !scope && id < ARRAY_LEN(METRICS); id++)
        write_export(out, id);
}
