#include "daemon/api/mcp/rpc.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "daemon/api/mcp/message.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MEDIA_EVENTS "text/event-stream"
#define SESSION_HEADER "Mcp-Session-Id"

/* Clients and proxies give up on a silent request, so a long call shows signs of life. */
static const int64_t FIRST_SIGN = SECONDS(1), NEXT_SIGN = SECONDS(10);
static const int64_t CACHE_FOR = SECONDS(300);

struct request {
    LIST_ENTRY(request) link; /* once it has a call */
    struct exchange *x;
    const struct toolset *tools;
    enum rpc_carrier carrier;
    struct message message;
    void *call;
    bool is_listing, is_cancelled;
    int64_t begun_at, sign_at; /* on the steady clock */
};

static LIST_HEAD(, request) calling = LIST_HEAD_INITIALIZER(calling);

static void release_request(void *work)
{
    struct request *r = work;
    if (r->call) {
        LIST_REMOVE(r, link);
        (r->is_listing ? r->tools->listing.release : r->tools->release)(r->call);
    }
    free(r);
}

static bool start_stream(const struct request *r)
{
    struct slice accept = exchange_header(r->x, "Accept");
    if (r->carrier == RPC_HTTP && !slice_contains(accept, MEDIA_EVENTS))
        return false;
    exchange_start_stream(r->x, r->carrier == RPC_HTTP ? MEDIA_EVENTS : MEDIA_LINES);
    return true;
}

/* Takes the message. */
static void stream_message(const struct request *r, json_t *message)
{
    if (r->carrier == RPC_HTTP)
        exchange_write(r->x, slice_str("event: message\ndata: "));
    exchange_write_line(r->x, message);
    if (r->carrier == RPC_HTTP)
        exchange_write(r->x, slice_str("\n"));
}

static int respond(const struct request *r, int status, const char *outcome, json_t *value)
{
    AUTO_JSON json_t *response = rpc_response(r->message.id, outcome, value);
    if (r->x->responding) {
        stream_message(r, json_incref(response));
        return exchange_end_stream(r->x);
    }
    /* Each inner call has already seen to it that what it reports is stored. */
    AUTO_BUF struct buf line = {.max = r->x->peer->out.max};
    json_write(&line, response);
    buf_append(&line, "\n", 1);
    return exchange_reply_bytes(r->x, r->carrier == RPC_HTTP ? status : 200, MEDIA_JSON,
                                buf_slice(&line));
}

static json_t *identity(const struct request *r)
{
    return json_pack("{s:s,s:s}", "name", r->tools->name, "version", HUTCH_VERSION);
}

static int succeed(const struct request *r, json_t *result)
{
    if (r->message.is_new)
        json_object_update_new(result, json_pack("{s:s,s:{s:o}}", "resultType", "complete", "_meta",
                                                 MCP_META "serverInfo", identity(r)));
    return respond(r, 200, "result", result);
}

static json_t *cacheable(const struct request *r, json_t *result)
{
    if (r->message.is_new)
        json_object_update_new(result, json_pack("{s:I,s:s}", "ttlMs",
                                                 (json_int_t)(r->is_listing ? 0 : CACHE_FOR),
                                                 "cacheScope", "private"));
    return result;
}

static json_t *introduction(const struct request *r)
{
    return json_pack("{s:{s:{}},s:o}", "capabilities", "tools", "instructions",
                     r->tools->instructions(r->x));
}

static int initialize(struct request *r)
{
    const char *asked = message_word(r->message.params, "protocolVersion");
    if (!asked)
        return respond(r, 200, "error",
                       rpc_error(RPC_INVALID_PARAMS, "params.protocolVersion must be a string."));
    /* It is not stored. It only keeps one client from cancelling another's request of the same id.
     */
    char session[33];
    random_hex(session, sizeof session);
    exchange_add_header(r->x, SESSION_HEADER, session);
    json_t *result = introduction(r);
    json_object_update_new(result,
                           json_pack("{s:s,s:o}", "protocolVersion", message_agree_version(asked),
                                     "serverInfo", identity(r)));
    return succeed(r, result);
}

static int discover(struct request *r)
{
    json_t *result = introduction(r);
    json_object_set_new(result, "supportedVersions", json_pack("[s]", MCP_NEW_VERSION));
    return succeed(r, cacheable(r, result));
}

static int ping(struct request *r)
{
    return succeed(r, json_object());
}

static void show_life(const struct request *r)
{
    if (!exchange_has_room(r->x) || !start_stream(r))
        return;
    json_t *token = json_object_get(r->message.meta, "progressToken");
    json_int_t seconds = (clock_steady_ms() - r->begun_at) / 1000;
    if (json_is_string(token) || json_is_integer(token))
        stream_message(r, json_pack("{s:s,s:s,s:{s:O,s:I,s:s}}", "jsonrpc", "2.0", "method",
                                    "notifications/progress", "params", "progressToken", token,
                                    "progress", seconds, "message", "Still running"));
    else
        exchange_write(r->x, slice_str(r->carrier == RPC_HTTP ? ":\n\n" : "\n"));
}

static int await_tool(struct request *r)
{
    /* A cancelled request gets no response. */
    if (r->is_cancelled)
        return start_stream(r) ? exchange_end_stream(r->x) : exchange_reply(r->x, 202, NULL);
    json_t *result = (r->is_listing ? r->tools->listing.step : r->tools->step)(r->call);
    if (result)
        return succeed(r, r->is_listing ? cacheable(r, result) : result);
    int64_t now = clock_steady_ms();
    if (now >= r->sign_at) {
        show_life(r);
        r->sign_at = now + NEXT_SIGN;
    }
    exchange_wake_in(r->x, r->sign_at - now);
    return HANDLER_WAIT;
}

static int begin_waiting(struct request *r)
{
    LIST_INSERT_HEAD(&calling, r, link);
    r->begun_at = clock_steady_ms();
    r->sign_at = r->begun_at + FIRST_SIGN;
    return await_tool(r);
}

static int list_tools(struct request *r)
{
    if (r->tools->list)
        return succeed(r, cacheable(r, json_pack("{s:o}", "tools", r->tools->list(r->x))));
    r->is_listing = true;
    r->call = r->tools->begin_list(r->x);
    return begin_waiting(r);
}

static int call_tool(struct request *r)
{
    const char *name = message_word(r->message.params, "name");
    const json_t *arguments = json_object_get(r->message.params, "arguments");
    arguments = json_is_null(arguments) ? NULL : arguments;
    if (!name || (arguments && !json_is_object(arguments)))
        return respond(r, 200, "error",
                       rpc_error(RPC_INVALID_PARAMS,
                                 "params.name must be a string, and params.arguments an object."));
    r->call = r->tools->begin(r->x, name, arguments);
    if (!r->call)
        return respond(
            r, 200, "error",
            rpc_error(RPC_INVALID_PARAMS, "There is no tool '%.100s'. See tools/list.", name));
    return begin_waiting(r);
}

static bool are_one_client(const struct exchange *a, const struct exchange *b)
{
    return a->box == b->box && a->caller.key == b->caller.key && a->peer->box == b->peer->box &&
           slice_same(exchange_header(a, SESSION_HEADER), exchange_header(b, SESSION_HEADER));
}

static void cancel(const struct request *notice)
{
    const json_t *id = json_object_get(notice->message.params, "requestId");
    struct request *r;
    LIST_FOREACH (r, &calling, link) {
        if (r->carrier == RPC_HTTP && json_equal(r->message.id, id) &&
            are_one_client(r->x, notice->x)) {
            r->is_cancelled = true;
            task_wake(&r->x->peer->task);
        }
    }
}

static int dispatch(struct request *r)
{
    static const struct {
        const char *name;
        int (*answer)(struct request *r);
        bool is_only_old;
    } methods[] = {
        {"initialize", initialize, true},     {"ping", ping, true},
        {"server/discover", discover, false}, {"tools/list", list_tools, false},
        {"tools/call", call_tool, false},
    };
    const struct message *m = &r->message;
    if (!m->id) {
        if (strcmp(m->method, "notifications/cancelled") == 0)
            cancel(r);
        return exchange_reply_bytes(r->x, 202, NULL, slice_str(""));
    }
    for (size_t i = 0; i < ARRAY_LEN(methods); i++)
        if (strcmp(m->method, methods[i].name) == 0 && !(m->is_new && methods[i].is_only_old))
            return methods[i].answer(r);
    /* To a client of the older generation, 404 would mean that its session has ended. */
    return respond(r, m->is_new ? 404 : 200, "error",
                   rpc_error(RPC_NO_METHOD,
                             "There is no method '%.100s'. This server has only tools.",
                             m->method));
}

int rpc_serve(struct exchange *x, const struct toolset *tools, enum rpc_carrier carrier)
{
    if (x->work)
        return await_tool(x->work);
    struct request *r = exchange_begin_work(x, sizeof *r, release_request);
    *r = (struct request){.x = x, .tools = tools, .carrier = carrier};
    json_t *error = message_read(x->json, carrier == RPC_HTTP ? x->head : NULL, &r->message);
    return error ? respond(r, 400, "error", error) : dispatch(r);
}

void rpc_refuse(struct exchange *x, const struct err *e)
{
    /* Once the box is known, only the body is left to be invalid. */
    enum rpc_code code = x->box && e->kind == &ERR_INVALID ? RPC_PARSE_ERROR : RPC_REFUSED;
    json_t *error = rpc_error(code, "%s. %s", e->cause, e->remedy);
    json_object_set_new(error, "data", json_pack("{s:s}", "code", e->kind->code));
    const struct request *r = x->work;
    exchange_reply(x, e->kind->http_status, rpc_response(r ? r->message.id : NULL, "error", error));
}
