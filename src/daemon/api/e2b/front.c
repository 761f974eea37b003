/* Which requests are E2B's, and how its clients are told of a failure. */
#include "daemon/api/fronts.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/e2b/envd.h"

enum { NOT_IMPLEMENTED = 501, BAD_GATEWAY = 502 };

static bool claims_control(const struct exchange *x)
{
    struct slice path = exchange_path(x), first;
    char word[16];
    slice_skip(&path, "/");
    slice_split(&path, '/', &first);
    return x->peer->port && slice_to_str(first, word, sizeof word) &&
           text_list_has(
               slice_str("sandboxes v2 v3 snapshots templates volumes volumecontent secrets teams"),
               ' ', word);
}

static bool claims_sandbox(const struct exchange *x)
{
    return x->peer->port &&
           (exchange_header(x, "E2b-Sandbox-Id").len || slice_equals(exchange_path(x), "/files"));
}

static bool lacks_route(const struct err *e)
{
    return e->kind == &ERR_NO_ROUTE || e->kind == &ERR_METHOD;
}

static void reply(struct exchange *x, int status, json_t *message)
{
    exchange_reply(x, status, json_pack("{s:i,s:o}", "code", status, "message", message));
}

/* Not 404, which clients take to mean that a sandbox or a file is gone. */
static void refuse_route(struct exchange *x)
{
    struct slice method = x->head->method, path = exchange_path(x);
    reply(x, NOT_IMPLEMENTED,
          json_sprintf("hutch does not support E2B's %.*s %.*s. Its docs/compatibility.md lists "
                       "what it does, and what to use instead.",
                       (int)method.len, (const char *)method.ptr, (int)min_u64(path.len, 200),
                       (const char *)path.ptr));
}

static int status_of(const struct err *e)
{
    return e->kind == &ERR_BOX_ENDED     ? ERR_NO_BOX.http_status
           : e->kind == &ERR_UNSUPPORTED ? ERR_INVALID.http_status
                                         : e->kind->http_status;
}

static void refuse_control(struct exchange *x, const struct err *e)
{
    if (e->kind == &ERR_LIMIT)
        exchange_add_header(x, "Should-Retry", "false");
    if (lacks_route(e))
        refuse_route(x);
    else
        reply(x, status_of(e), e2b_message(e));
}

static void refuse_sandbox(struct exchange *x, const struct err *e)
{
    if (lacks_route(e))
        refuse_route(x);
    else if (envd_is_gone(e))
        reply(x, BAD_GATEWAY, envd_message(e));
    else if (connect_is_rpc(x))
        connect_refuse(x, e);
    else
        reply(x, status_of(e), e2b_message(e));
}

const struct front E2B_FRONT = {
    .claims = claims_control,
    .routes =
        (const struct route *const[]){E2B_LIFE_ROUTES, E2B_COPY_ROUTES, E2B_REPORT_ROUTES, NULL},
    .key_header = "X-API-Key",
    .refuse = refuse_control,
};

const struct front E2B_SANDBOX_FRONT = {
    .claims = claims_sandbox,
    .routes = (const struct route *const[]){E2B_PROCESS_ROUTES, E2B_FILE_ROUTES, E2B_WATCH_ROUTES,
                                            E2B_CODE_ROUTES, NULL},
    .refuse = refuse_sandbox,
};
