#include "daemon/api/dashboard/dashboard.h"
#include "daemon/api/fronts.h"
#include "daemon/api/native/native.h"

static bool claims(const struct exchange *x)
{
    struct slice path = exchange_path(x);
    return x->peer->port && (slice_equals(path, "/dashboard") || slice_skip(&path, DASHBOARD_PATH));
}

static int add_slash(struct exchange *x, struct err *e)
{
    (void)e;
    exchange_add_header(x, "Location", DASHBOARD_PATH);
    return exchange_reply(x, 302, NULL);
}

static const struct route ROUTES[] = {
    {"POST", DASHBOARD_PATH "login", dashboard_log_in, .body = BODY_JSON, .for_anyone = true},
    {"POST", DASHBOARD_PATH "logout", dashboard_log_out, .for_anyone = true},
    {"GET", "/dashboard", add_slash, .for_anyone = true},
    {"GET", DASHBOARD_PATH "{path}", dashboard_serve_file, .for_anyone = true},
    {0},
};

const struct front DASHBOARD_FRONT = {
    .claims = claims,
    .routes = (const struct route *const[]){ROUTES, NULL},
    .refuse = api_refuse,
};
