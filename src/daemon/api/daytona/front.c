#include "daemon/api/fronts.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/api/daytona/daytona.h"

#define SEE_THE_LIST "docs/compatibility.md lists what hutch does support."

const struct err_kind DAYTONA_TIMEOUT = {"PROCESS_EXECUTION_TIMEOUT", 408,
                                         "Raise `timeout`, or run it in a session."};
const struct err_kind DAYTONA_COMMAND_ENDED = {"COMMAND_ALREADY_COMPLETED", 410,
                                               "Give input only to an async command that runs."};

/* The SDKs choose an exception's class by its code, and failing that by its status. */
static const struct {
    const struct err_kind *kind;
    const char *code;
    int status;
} TRANSLATIONS[] = {
    {&ERR_NOT_FOUND, "FILE_NOT_FOUND", 404},   {&ERR_DENIED, "FILE_ACCESS_DENIED", 403},
    {&ERR_NOT_FILE, "INVALID_FILE_PATH", 400}, {&ERR_NO_PROCESS, "PROCESS_NOT_FOUND", 404},
    {&ERR_BOX_ENDED, "box_ended", 404},
};

json_t *daytona_describe_failure(const struct exchange *x, const struct err *e)
{
    const char *code = e->kind->code;
    int status = e->kind->http_status;
    for (size_t i = 0; i < ARRAY_LEN(TRANSLATIONS); i++) {
        if (TRANSLATIONS[i].kind == e->kind) {
            code = TRANSLATIONS[i].code;
            status = TRANSLATIONS[i].status;
        }
    }
    AUTO_FREE char *text = mem_format("%s. %s", e->cause, e->remedy);
    AUTO_JSON json_t *message = json_lossy(slice_str(text));
    /* After an upload, the Python SDK looks only at `errors`. */
    return json_pack("{s:i,s:O,s:[O],s:s,s:s,s:o,s:s}", "statusCode", status, "message", message,
                     "errors", message, "code", code, "source", "DAYTONA_DAEMON", "path",
                     json_lossy(exchange_path(x)), "timestamp", clock_format(clock_wall_ms()).text);
}

int daytona_unsupported(const char *what, struct err *e)
{
    err_set(e, &ERR_UNSUPPORTED, "hutch does not support Daytona's %s", what);
    return err_remedy(e, SEE_THE_LIST);
}

/* Not a 404, which the SDKs' users take to mean that a thing has yet to be made. */
int daytona_no_route(struct exchange *x, struct err *e)
{
    struct slice method = x->head->method, path = exchange_path(x);
    slice_skip(&path, DAYTONA_ROOT);
    if (slice_skip(&path, "/v2/")) {
        daytona_unsupported("v2 API", e);
        return err_remedy(e, "Use Daytona().v0, from daytona[v0-sdk], or install 'daytona<1'.");
    }
    AUTO_FREE char *route = mem_format("route %.*s %.*s", (int)method.len, (const char *)method.ptr,
                                       (int)min_u64(path.len, 200), (const char *)path.ptr);
    return daytona_unsupported(route, e);
}

static void refuse(struct exchange *x, const struct err *given)
{
    struct err e = *given;
    if (e.kind == &ERR_NO_ROUTE || e.kind == &ERR_METHOD)
        daytona_no_route(x, &e);
    if (e.kind == &ERR_CONFLICT && x->box && x->box->pause == PAUSE_REQUEST) {
        err_set(&e, &ERR_CONFLICT, "sandbox %s is stopped", x->box->id);
        err_remedy(&e, "Start it first.");
    }
    /* The JavaScript SDK never reads this reply, and the open socket would keep Node.js alive. */
    if (x->route && x->route->handle == daytona_download)
        x->keep_alive = false;
    json_t *failure = daytona_describe_failure(x, &e);
    exchange_reply(x, (int)json_integer_at(failure, "statusCode"), failure);
}

static bool claims(const struct exchange *x)
{
    struct slice path = exchange_path(x);
    return x->peer->port && slice_skip(&path, DAYTONA_ROOT "/");
}

const struct front DAYTONA_FRONT = {
    .claims = claims,
    .routes = (const struct route *const[]){DAYTONA_SANDBOX_ROUTES, DAYTONA_COMMAND_ROUTES,
                                            DAYTONA_SESSION_ROUTES, DAYTONA_FILE_ROUTES, NULL},
    .refuse = refuse,
};
