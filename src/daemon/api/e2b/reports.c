/* A sandbox's metrics, and its events as logs. */
#include "daemon/api/e2b/sandbox.h"

#include "base/clock.h"
#include "base/mem.h"

#include <string.h>

enum { MOST_LOGS = 1000 };

static json_t *describe_sample(const struct notes *notes, size_t index)
{
    const struct box *box = notes->box;
    const struct sample *now = &notes->samples[index];
    const struct sample before = index ? now[-1] : (struct sample){.at = box->created_at};
    int cpus = sandbox_cpu_count(box);
    uint64_t had = (uint64_t)cpus * (now->at > before.at ? (uint64_t)(now->at - before.at) : 1);
    uint64_t used = min_u64(now->cpu_ms - min_u64(before.cpu_ms, now->cpu_ms), had);
    uint64_t quarters = used * 400 / max_u64(had, 1); /* which a double holds exactly */
    return json_pack("{s:s,s:I,s:i,s:f,s:I,s:I,s:i,s:I,s:I}", "timestamp",
                     clock_format(now->at).text, "timestampUnix", (json_int_t)(now->at / 1000),
                     "cpuCount", cpus, "cpuUsedPct", (double)quarters / 4, "memUsed",
                     (json_int_t)now->memory, "memTotal", (json_int_t)box_limit(box, "memory"),
                     "memCache", 0, "diskUsed", (json_int_t)now->disk, "diskTotal",
                     (json_int_t)box_limit(box, "disk"));
}

static int show_metrics(struct exchange *x, struct err *e)
{
    uint64_t start = 0, end = INT64_MAX;
    if (exchange_number(x, "start", 0, INT64_MAX, &start, e) < 0 ||
        exchange_number(x, "end", 0, INT64_MAX, &end, e) < 0 || sandbox_check(x->box, e) < 0)
        return -1;
    struct notes *notes = notes_of(x->box);
    if (!notes_await_sample(notes, x))
        return HANDLER_WAIT;
    json_t *list = json_array();
    for (size_t i = 0; i < notes->sample_count; i++) {
        uint64_t second = (uint64_t)notes->samples[i].at / 1000;
        if (second >= start && second <= end)
            json_array_append_new(list, describe_sample(notes, i));
    }
    return exchange_reply(x, 200, list);
}

static json_t *describe_event(const json_t *event)
{
    const char *type = json_text_at(event, "type", "");
    bool is_warning = strcmp(type, "network.denied") == 0 || strcmp(type, "limit.hit") == 0;
    AUTO_JSON json_t *line =
        json_pack("{s:s,s:s,s:s,s:O*}", "level", is_warning ? "warn" : "info", "logger", "hutch",
                  "message", type, "data", json_object_get(event, "data"));
    AUTO_FREE char *text = json_dumps(line, JSON_COMPACT);
    return json_pack("{s:O,s:s}", "timestamp", json_object_get(event, "time"), "line", text);
}

/* The events outlast the box. x->items holds those that are wanted so far. */
static int show_logs(struct exchange *x, struct err *e)
{
    uint64_t start = 0, limit = MOST_LOGS;
    if (exchange_number(x, "start", 0, BOX_NEVER, &start, e) < 0 ||
        exchange_number(x, "limit", 1, MOST_LOGS, &limit, e) < 0 ||
        (!sandbox_is_one(x->box) && sandbox_check(x->box, e) < 0))
        return -1;
    if (exchange_begins(x))
        x->items = json_array();
    AUTO_JSON json_t *events = json_array();
    int outcome = job_gather(
        x,
        (struct call_request){"GET", "/v1/events", .query = json_pack("{s:s}", "box", x->box->id)},
        events, e);
    struct timestamp first = clock_format((int64_t)start);
    for (size_t i = 0; i < json_array_size(events) && json_array_size(x->items) < limit; i++)
        if (strcmp(json_text_at(json_array_get(events, i), "time", ""), first.text) >= 0)
            json_array_append_new(x->items, describe_event(json_array_get(events, i)));
    if (outcome <= 0 && json_array_size(x->items) < limit)
        return outcome;
    return exchange_reply(x, 200, json_pack("{s:O,s:[]}", "logs", x->items, "logEntries"));
}

const struct route E2B_REPORT_ROUTES[] = {
    {"GET", "/sandboxes/{id}/metrics", show_metrics, "start end", .for_keys = true},
    {"GET", "/sandboxes/{id}/logs", show_logs, "start limit", .for_keys = true},
    {0},
};
