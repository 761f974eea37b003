/* The paths under /mcp, and who may use them. */
#include "daemon/api/fronts.h"

#include "daemon/api/mcp/brokered.h"
#include "daemon/api/mcp/lease.h"
#include "daemon/api/mcp/tools.h"
#include "daemon/api/native/native.h"

#include <string.h>

static bool claims(const struct exchange *x)
{
    struct slice path = exchange_path(x);
    return slice_skip(&path, "/mcp") && (!path.len || path.ptr[0] == '/');
}

/* Empty if there is none. A key has an underscore, and a token has not. */
static struct slice token_of(const struct exchange *x)
{
    struct slice bearer = exchange_bearer(x);
    return x->item                               ? slice_str(x->item)
           : memchr(bearer.ptr, '_', bearer.len) ? slice_str("")
                                                 : bearer;
}

static int identify(struct exchange *x, struct err *e)
{
    if (!x->peer->port) {
        exchange_set_caller(x, &(struct caller){owner_principal, NULL});
        return 0;
    }
    if (!exchange_bearer(x).len) {
        err_set(e, &ERR_BAD_KEY, "this request has neither a token nor a key");
        return err_remedy(e, "Use the whole URL from `hutch mcp --http`, or send its token or an "
                             "API key in `Authorization: Bearer`.");
    }
    struct key *key = key_find_by_text(exchange_bearer(x), e);
    if (key)
        exchange_set_caller(x, &(struct caller){key->principal, key});
    return key ? 0 : -1;
}

static int admit_caller(struct exchange *x, struct err *e)
{
    x->box = identify(x, e) < 0 ? NULL : caller_find_box(&x->caller, x->name, e);
    return x->box ? 0 : -1;
}

static int admit(struct exchange *x, struct err *e)
{
    if (token_of(x).len)
        return exchange_admit_token(x, token_of(x), x->name, LEASE_PURPOSE, e) < 0
                   ? -1
                   : lease_check(x, e);
    return admit_caller(x, e);
}

static int serve_http(struct exchange *x, struct err *e)
{
    return token_of(x).len && lease_check(x, e) < 0 ? -1 : rpc_serve(x, &BOX_TOOLS, RPC_HTTP);
}

static int serve_lines(struct exchange *x, struct err *e)
{
    (void)e;
    return rpc_serve(x, &BOX_TOOLS, RPC_LINES);
}

static const struct route ROUTES[] = {
    /* For `hutch mcp` itself. */
    {"POST", "/mcp/{id}/lines", serve_lines, .body = BODY_JSON, .large_body = true,
     .for_keys = true},
    {"POST", "/mcp/{id}/lease", lease_hold, .for_keys = true},

    {"POST", "/mcp/{name}/broker", brokered_serve, .body = BODY_JSON, .large_body = true,
     .admit = admit_caller},
    {"POST", "/mcp/{name}", serve_http, .body = BODY_JSON, .large_body = true, .admit = admit},
    {"POST", "/mcp/{name}/{item}", serve_http, .body = BODY_JSON, .large_body = true,
     .admit = admit},
    {0},
};

static void refuse(struct exchange *x, const struct err *e)
{
    struct err worded = *e;
    if (e->kind == &ERR_NO_ROUTE || e->kind == &ERR_METHOD)
        err_remedy(&worded,
                   "POST each message to /mcp/BOX, or to the URL from `hutch mcp --http`.");
    if (e->kind == &ERR_BAD_TOKEN)
        exchange_add_header(x, "WWW-Authenticate", "Bearer");
    (x->route && !x->route->admit ? api_refuse : rpc_refuse)(x, &worded);
}

const struct front MCP_FRONT = {
    .claims = claims,
    .routes = (const struct route *const[]){ROUTES, NULL},
    .refuse = refuse,
};
