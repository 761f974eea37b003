#include "daemon/api/admission.h"

#include "base/mem.h"
#include "daemon/api/dashboard/dashboard.h"
#include "daemon/api/fronts.h"
#include "daemon/api/native/native.h"
#include "daemon/api/ports.h"
#include "daemon/api/router.h"

static const struct front *choose_front(const struct exchange *x)
{
    static const struct front *const fronts[] = {&PREVIEW_FRONT, &DASHBOARD_FRONT,   &MCP_FRONT,
                                                 &DAYTONA_FRONT, &E2B_SANDBOX_FRONT, &E2B_FRONT};
    if (x->peer->box)
        return &DOOR_FRONT;
    for (size_t i = 0; i < ARRAY_LEN(fronts); i++)
        if (fronts[i]->claims(x))
            return fronts[i];
    return &NATIVE_FRONT;
}

static int check_site(const struct exchange *x, struct err *e)
{
    struct slice host = exchange_header(x, "Host"), origin;
    if (!port_answers_to(x->peer->port, host))
        return err_set(e, &ERR_FOREIGN, "this daemon does not answer to that Host");
    if (http_find_header(x->head, "Origin", &origin) && !port_is_origin(origin, host))
        return err_set(e, &ERR_FOREIGN, "this daemon takes no request from another Origin");
    return 0;
}

/* The box's browser runs strangers' pages, which must not act, or read, as the box. */
static int keep_pages_out(struct exchange *x, struct err *e)
{
    exchange_add_header(x, "Cross-Origin-Resource-Policy", "same-origin");
    if (!http_find_header(x->head, "Origin", &(struct slice){0}))
        return 0;
    err_set(e, &ERR_FOREIGN, "the door's service takes no request from a web page");
    return err_remedy(e, "Call it from a program in the box, with no Origin header.");
}

static int admit_by_key(struct exchange *x, struct err *e)
{
    struct slice text =
        x->front->key_header ? exchange_header(x, x->front->key_header) : slice_str("");
    text = text.len ? text : exchange_bearer(x);
    if (!text.len) {
        err_set(e, &ERR_BAD_KEY, "this request has no API key");
        return err_remedy(e, "Send one from `hutch key create`, as in HUTCH_API_KEY.");
    }
    int logged_in = dashboard_admit(x, text, e);
    if (logged_in != 0)
        return logged_in;
    struct key *key = key_find_by_text(text, e);
    if (key)
        exchange_set_caller(x, &(struct caller){key->principal, key});
    return key ? 0 : -1;
}

static int charge_key(const struct exchange *x, struct err *e)
{
    struct key *key = x->login ? x->login : x->caller.key;
    if (key && key->is_local && x->peer->port && !x->peer->port->is_local)
        return err_set(e, &ERR_BAD_KEY, "a key from `hutch %s` works on loopback only",
                       x->login ? "dashboard" : "env");
    return key ? key_draw(key, e) : 0;
}

static int decide(struct exchange *x, struct err *e)
{
    const struct peer *peer = x->peer;
    if (peer->port && !x->front->catch_all && check_site(x, e) < 0)
        return -1;
    if (peer->box && keep_pages_out(x, e) < 0)
        return -1;
    if (peer->box && json_object_get(peer->box->settings, "replay_of")) {
        err_set(e, &ERR_FORBIDDEN, "the door is shut during a replay");
        return err_remedy(e, "Make an ordinary box for this.");
    }
    int found = router_find_route(x, e);
    if (found == 0 && x->route->for_anyone)
        return router_read_request(x, e);
    if (found == 0 && x->route->admit) {
        if (router_read_request(x, e) < 0 || x->route->admit(x, e) < 0)
            return -1;
        return x->caller.principal ? charge_key(x, e)
                                   : err_set(e, &ERR_BAD_TOKEN, "nobody was admitted");
    }
    if (!peer->port)
        x->caller.principal = peer->box ? peer->box->principal : owner_principal;
    /* What is not there says so to anybody, since some clients look before they log in. */
    else if (found == 0 && (admit_by_key(x, e) < 0 || charge_key(x, e) < 0))
        return -1;
    return found < 0 ? -1 : router_read_request(x, e);
}

int admission_decide(struct exchange *x, struct err *e)
{
    x->front = choose_front(x);
    if (decide(x, e) == 0)
        return 0;
    if (e->kind == &ERR_RATE)
        exchange_add_header(x, "Retry-After", "1");
    if (e->kind == &ERR_BAD_KEY)
        exchange_add_header(x, "WWW-Authenticate", "Bearer");
    x->keep_alive = x->keep_alive && x->caller.principal;
    return -1;
}
