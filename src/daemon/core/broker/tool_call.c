/* A call passes the stops and the rules, the pin, the schema, a person and the budget, in turn. */
#include "daemon/core/broker/broker.h"

#include "base/mem.h"
#include "daemon/core/broker/drive_tools.h"
#include "daemon/core/broker/server.h"
#include "daemon/core/broker/verdict.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/memory/intake.h"
#include "daemon/core/memory/memory.h"
#include "daemon/core/stops/stops.h"
#include "policy/tools/redact.h"
#include "policy/tools/rules.h"
#include "policy/tools/schema.h"

#include <stdlib.h>
#include <string.h>

struct tool_call {
    struct verdict *verdict;
    enum { FINDING, DECIDING, RUNNING } phase;
    /* A step: 1 with a result of tools/call. */
    int (*run)(struct tool_call *call, json_t **result, struct err *e);
    json_t *definition;
    bool is_charged, was_stopped, was_sent_again;

    struct server *server;
    struct listener server_listener;
    struct server_count since;
    struct query query;
    struct drive_use *drive;
    struct approval *request;
};

/* Takes value. */
static int give(json_t *value, json_t **result)
{
    AUTO_FREE char *text = value ? json_dumps(value, JSON_COMPACT) : NULL;
    if (value)
        *result = json_pack("{s:[{s:s,s:s}],s:o,s:b}", "content", "type", "text", "text", text,
                            "structuredContent", value, "isError", false);
    return value ? 1 : -1;
}

static int run_drive(struct tool_call *call, json_t **result, struct err *e)
{
    const struct verdict *v = call->verdict;
    json_t *value = NULL;
    if (!call->drive)
        call->drive = drive_use_begin(v->box, v->tool, v->arguments, v->owner);
    int status = drive_use_step(call->drive, &value, e);
    return status <= 0 ? status : give(value, result);
}

static int run_memory(struct tool_call *call, json_t **result, struct err *e)
{
    const struct verdict *v = call->verdict;
    return give(memory_call_tool(v->box, v->tool, v->arguments, e), result);
}

static int run_request(struct tool_call *call, json_t **result, struct err *e)
{
    const struct verdict *v = call->verdict;
    if (!call->request)
        call->request = approval_call_tool(v->box, v->tool, v->arguments, v->owner, e);
    int status = call->request ? approval_outcome(call->request, e) : -1;
    return status <= 0 ? status : give(json_pack("{s:b}", "granted", true), result);
}

static json_t *error_result(const char *text)
{
    return json_pack("{s:[{s:s,s:o}],s:b}", "content", "type", "text", "text",
                     json_lossy(slice_str(text)), "isError", true);
}

static bool is_content(const json_t *content)
{
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *item = json_array_get(content, i);
        const char *type = json_text_at(item, "type", NULL);
        if (!type || (strcmp(type, "text") == 0 && !json_text_at(item, "text", NULL)))
            return false;
    }
    return json_is_array(content);
}

static int read_response(const struct tool_call *call, json_t **result, struct err *e)
{
    const json_t *given = json_object_get(call->query.response, "result");
    const json_t *error = json_object_get(call->query.response, "error");
    json_t *content = json_object_get(given, "content"),
           *data = json_object_get(given, "structuredContent");
    const json_t *schema = json_object_get(call->definition, "outputSchema");
    bool is_error = json_is_true(json_object_get(given, "isError"));
    AUTO_FREE char *source = mem_format("the tool %s", call->verdict->tool);
    intake_note(call->verdict->box, source);
    if (error) {
        *result = error_result(json_text_at(error, "message", "The server refused the call."));
        return 1;
    }
    if (!is_content(content))
        return err_set(e, &ERR_SERVER, "server `%s` gave no proper result", call->server->name);
    if (schema && !is_error && (!data || schema_check(schema, data, "the result", e) < 0))
        return err_set(e, &ERR_SERVER,
                       "server `%s` gave a result that breaks the tool's own schema",
                       call->server->name);
    *result = json_pack("{s:O,s:O*,s:b}", "content", content, "structuredContent", data, "isError",
                        is_error);
    return 1;
}

static int run_on_server(struct tool_call *call, json_t **result, struct err *e)
{
    const struct verdict *v = call->verdict;
    struct query *q = &call->query;
    if (q->was_not_run && !call->was_sent_again) {
        call->was_sent_again = true;
        query_drop(q, false);
    }
    if (q->state == QUERY_UNUSED) {
        /* It may have failed, or changed, while a person thought. */
        int status = server_await(call->server, call->since, e);
        if (status <= 0 || pins_check(call->server, e) < 0)
            return status ? -1 : 0;
        const char *name = json_text_at(call->definition, "name", "");
        if (!json_equal(json_object_get(call->server->tools, name), call->definition))
            return err_set(e, &ERR_CONFLICT, "%s changed while the call waited", v->tool);
        query_send(q, call->server, "tools/call",
                   json_pack("{s:s,s:O}", "name", name, "arguments", v->arguments), v->owner);
    }
    if (q->state == QUERY_FAILED)
        *e = q->failure;
    return q->state == QUERY_ANSWERED ? read_response(call, result, e)
           : q->state == QUERY_FAILED ? -1
                                      : 0;
}

static void find_built_in(struct tool_call *call)
{
    static const struct {
        json_t *(*list)(const struct box *box);
        int (*run)(struct tool_call *call, json_t **result, struct err *e);
    } kinds[] = {
        {drive_tools, run_drive}, {memory_tools, run_memory}, {approval_tools, run_request}};
    for (size_t k = 0; k < ARRAY_LEN(kinds) && !call->definition; k++) {
        AUTO_JSON json_t *tools = kinds[k].list(call->verdict->box);
        for (size_t i = 0; i < json_array_size(tools) && !call->definition; i++)
            if (strcmp(json_text_at(json_array_get(tools, i), "name", ""), call->verdict->tool) ==
                0)
                call->definition = json_incref(json_array_get(tools, i));
        call->run = kinds[k].run;
    }
}

static int find(struct tool_call *call, struct err *e)
{
    const struct verdict *v = call->verdict;
    struct server *s = call->server;
    if (verdict_check(v, e) < 0)
        return -1;
    int status = s ? server_await(s, call->since, e) : 1;
    if (status <= 0 || (s && pins_check(s, e) < 0))
        return status ? -1 : 0;
    if (s)
        call->definition = json_incref(json_object_get(s->tools, v->tool + strlen(s->name) + 1));
    else
        find_built_in(call);
    if (!call->definition) {
        err_set(e, &ERR_NOT_FOUND, "there is no tool %s", v->tool);
        return err_remedy(e, "See tools/list.");
    }
    const json_t *schema = json_object_get(call->definition, "inputSchema");
    return schema_check(schema, v->arguments, "arguments", e) < 0 ? -1 : 1;
}

static int decide(struct tool_call *call, struct err *e)
{
    struct verdict *v = call->verdict;
    int status = verdict_await(v, "tool", e);
    if (status <= 0)
        return status;
    /* A box whose calls are spent must still be able to ask for more. */
    call->is_charged = call->run != run_request;
    if (call->is_charged && budget_charge_call(v->box, v->tool, v->arguments, e) < 0) {
        call->is_charged = false;
        v->decision = "deny";
        return -1;
    }
    if (call->server && v->approval)
        call->since = call->server->count;
    return 1;
}

static int advance(struct tool_call *call, json_t **result, struct err *e)
{
    const struct verdict *v = call->verdict;
    while (call->phase < RUNNING) {
        int status = (call->phase == FINDING ? find : decide)(call, e);
        if (status <= 0)
            return status;
        call->phase++;
    }
    call->was_stopped = stop_check_tool(v->box, v->tool, e) < 0;
    return call->was_stopped || box_check_alive(v->box, e) < 0 ? -1 : call->run(call, result, e);
}

json_t *tool_call_step(struct tool_call *call)
{
    struct verdict *v = call->verdict;
    struct err e;
    json_t *result = NULL;
    int status = advance(call, &result, &e);
    if (status == 0)
        return NULL;
    query_drop(&call->query, call->was_stopped);
    size_t redacted = 0;
    if (status < 0) {
        AUTO_FREE char *text = mem_format("hutch: %s. %s", e.cause, e.remedy);
        result = error_result(text);
    } else {
        AUTO_JSON json_t *rules = tools_gather(v->box->door.grants.policy, v->tool, "redact");
        json_array_append_new(rules, server_credentials(call->server));
        redacted = redact_result(rules, result);
    }
    bool is_error = json_is_true(json_object_get(result, "isError"));
    if (call->is_charged)
        (is_error ? budget_note_failure : budget_note_success)(v->box, v->tool, v->arguments);
    verdict_record(v, is_error, status < 0 ? &e : NULL,
                   redacted ? json_pack("{s:I}", "redacted", (json_int_t)redacted) : NULL);
    return result;
}

struct tool_call *tool_call_begin(struct box *box, const char *tool, const json_t *arguments,
                                  struct task *owner)
{
    struct tool_call *call = mem_zalloc(sizeof *call);
    call->verdict =
        verdict_new(box, tool, arguments ? json_incref((json_t *)arguments) : json_object(), owner);
    const char *name = call->verdict->tool, *dot = strchr(name, '.');
    AUTO_FREE char *server = dot ? slice_dup(slice_of(name, (size_t)(dot - name))) : NULL;
    call->server = server ? server_find(box, server) : NULL;
    if (call->server) {
        call->run = run_on_server;
        call->since = call->server->count;
        bell_listen(&call->server->changed, &call->server_listener, owner);
    }
    return call;
}

void tool_call_free(struct tool_call *call)
{
    query_drop(&call->query, false);
    listener_drop(&call->server_listener);
    server_drop(&call->server);
    drive_use_free(call->drive);
    approval_release(&call->request);
    json_decref(call->definition);
    verdict_free(call->verdict);
    free(call);
}
