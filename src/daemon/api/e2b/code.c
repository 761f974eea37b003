/* The code interpreter's port. */
#include "daemon/api/e2b/envd.h"

#include "base/clock.h"
#include "base/mem.h"

#include <string.h>

#define TABLE "application/vnd.hutch.table+json"

static const char *const FORMATS[][2] = {
    {"text/plain", "text"},        {"text/html", "html"},
    {"text/markdown", "markdown"}, {"text/latex", "latex"},
    {"image/svg+xml", "svg"},      {"image/png", "png"},
    {"image/jpeg", "jpeg"},        {"application/pdf", "pdf"},
    {"application/json", "json"},  {"application/javascript", "javascript"},
};

static json_t *read_language(const struct fields *f)
{
    const json_t *given = fields_get(f, "language");
    bool is_short = json_is_string(given) && strcmp(json_string_value(given), "js") == 0;
    return is_short ? json_string("javascript") : json_incref((json_t *)given);
}

/* {COLUMN: [VALUE]}. The box chose its shape, so only what a row has is taken from it. */
static json_t *columns_of(const json_t *table)
{
    const json_t *names = json_object_get(table, "columns"), *rows = json_object_get(table, "data");
    AUTO_JSON json_t *lists = json_array();
    json_t *columns = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        AUTO_FREE char *spelled = json_dumps(name, JSON_ENCODE_ANY | JSON_COMPACT);
        json_array_append_new(lists, json_array());
        json_object_set(columns, json_is_string(name) ? json_string_value(name) : spelled,
                        json_array_get(lists, i));
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        for (size_t j = 0; j < json_array_size(row); j++)
            json_array_append(json_array_get(lists, j), json_array_get(row, j));
    }
    return columns;
}

/* There, a string shows without its quotes. */
static void unquote(json_t *result)
{
    const json_t *text = json_object_get(result, "text");
    const char *start = json_string_value(text);
    size_t len = json_string_length(text);
    if (len >= 2 && (*start == '\'' || *start == '"') && start[len - 1] == *start)
        json_object_set_new(result, "text", json_stringn(start + 1, len - 2));
}

static json_t *describe_result(const json_t *item)
{
    AUTO_JSON json_t *rest = json_copy(json_object_get(item, "data"));
    json_t *result = json_pack("{s:s,s:b}", "type", "result", "is_main_result",
                               json_is_true(json_object_get(item, "main")));
    for (size_t i = 0; i < ARRAY_LEN(FORMATS); i++) {
        json_object_set(result, FORMATS[i][1], json_object_get(rest, FORMATS[i][0]));
        json_object_del(rest, FORMATS[i][0]);
    }
    if (json_object_get(rest, TABLE))
        json_object_set_new(result, "data", columns_of(json_object_get(rest, TABLE)));
    json_object_del(rest, TABLE);
    if (json_object_size(rest))
        json_object_set(result, "extra", rest);
    unquote(result);
    return result;
}

/* In ASCII, since Python's client also ends a line at Unicode's separators. Takes the message. */
static void send_line(struct exchange *x, json_t *message)
{
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII);
    AUTO_FREE char *line = mem_format("%s\n", text ? text : "{\"type\":\"lost\"}");
    exchange_write(x, slice_str(line));
    json_decref(message);
}

static void send_item(struct exchange *x, json_t *item)
{
    const char *type = json_text_at(item, "type", "");
    if (strcmp(type, "end") == 0) {
        send_line(x, json_pack("{s:s,s:I}", "type", "number_of_executions", "execution_count",
                               (json_int_t)json_integer_at(item, "execution_count")));
        send_line(x, json_pack("{s:s}", "type", "end_of_execution"));
    } else if (strcmp(type, "result") == 0) {
        send_line(x, describe_result(item));
    } else {
        if (json_object_get(item, "text"))
            json_object_set_new(item, "timestamp", json_integer(clock_wall_ms() * 1000000));
        send_line(x, json_incref(item));
    }
}

/* If the sandbox has gone, the stream is cut, which makes clients ask whether it runs. */
static int fail_cell(struct exchange *x, const struct err *e)
{
    if (!x->responding || envd_is_gone(e))
        return -1;
    send_line(x, json_pack("{s:s,s:s,s:o,s:s}", "type", "error", "name", "SandboxError", "value",
                           e2b_message(e), "traceback", ""));
    return exchange_end_stream(x);
}

static int begin_cell(struct exchange *x, struct job *job, struct err *e)
{
    struct fields f = fields_of(x->json, "", "code context_id language env_vars", e);
    if (fields_finish(&f) < 0)
        return -1;
    json_t *body = json_pack("{s:O*,s:O*,s:o*,s:O*}", "code", fields_get(&f, "code"), "context",
                             fields_get(&f, "context_id"), "language", read_language(&f), "env",
                             fields_get(&f, "env_vars"));
    job->call =
        call_begin(x, (struct call_request){"POST", E2B_BOX "/code", x->box->id, .body = body,
                                            .query = json_pack("{s:b}", "stream", true)});
    return 0;
}

static int execute(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    int outcome = envd_await_sandbox(x, e);
    if (outcome <= 0 || (!job->call && begin_cell(x, job, e) < 0))
        return outcome == 0 ? HANDLER_WAIT : -1;
    outcome = call_step(job->call, e);
    if (outcome < 0)
        return fail_cell(x, e);
    /* At once, since a client's limit for the cell starts with the head. */
    exchange_start_stream(x, MEDIA_LINES);
    while (exchange_has_room(x)) {
        AUTO_JSON json_t *item = call_take_line(job->call);
        if (!item)
            return outcome ? exchange_end_stream(x) : HANDLER_WAIT;
        if (!json_object_get(item, "type")) {
            json_to_err(item, e);
            return fail_cell(x, e);
        }
        send_item(x, item);
    }
    return HANDLER_WAIT;
}

static json_t *describe_context(const json_t *context)
{
    return json_pack("{s:s,s:s,s:s}", "id", json_text_at(context, "id", ""), "language",
                     json_text_at(context, "language", ""), "cwd",
                     json_text_at(context, "cwd", E2B_HOME));
}

static int create_context(struct exchange *x, struct err *e)
{
    int outcome = envd_await_sandbox(x, e);
    if (outcome <= 0)
        return outcome;
    struct fields f = fields_of(x->json, "", "language cwd", e);
    AUTO_FREE char *cwd = envd_read_path(job_of(x), &f, "cwd");
    if (fields_finish(&f) < 0)
        return -1;
    json_t *body = json_pack("{s:o*,s:s}", "language", read_language(&f), "cwd", cwd);
    outcome = job_ask(x, (struct call_request){"POST", E2B_BOX "/contexts", .body = body}, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 200, describe_context(job_of(x)->reply));
}

static int ask(struct exchange *x, const char *method, const char *path, struct err *e)
{
    int outcome = envd_await_sandbox(x, e);
    return outcome <= 0 ? outcome
                        : job_ask(x, (struct call_request){method, path, .name = x->name}, e);
}

static int list_contexts(struct exchange *x, struct err *e)
{
    int outcome = ask(x, "GET", E2B_BOX "/contexts", e);
    if (outcome <= 0)
        return outcome;
    const json_t *items = json_object_get(job_of(x)->reply, "items");
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(items); i++)
        json_array_append_new(list, describe_context(json_array_get(items, i)));
    return exchange_reply(x, 200, list);
}

static int remove_context(struct exchange *x, struct err *e)
{
    int outcome = ask(x, "DELETE", E2B_BOX "/contexts/{name}", e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

static int restart_context(struct exchange *x, struct err *e)
{
    int outcome = ask(x, "POST", E2B_BOX "/contexts/{name}/restart", e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

#define BY_TRAFFIC_TOKEN .for_keys = true, .admit = envd_admit_context

const struct route E2B_CODE_ROUTES[] = {
    {"POST", "/execute", execute, .body = BODY_JSON, .for_keys = true, .admit = envd_admit_code},
    {"POST", "/contexts", create_context, .body = BODY_JSON, BY_TRAFFIC_TOKEN},
    {"GET", "/contexts", list_contexts, BY_TRAFFIC_TOKEN},
    {"DELETE", "/contexts/{name}", remove_context, BY_TRAFFIC_TOKEN},
    {"POST", "/contexts/{name}/restart", restart_context, BY_TRAFFIC_TOKEN},
    {0},
};
