/* From a link to a login, and what a login may do. */
#include "daemon/api/dashboard/dashboard.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/native/native.h"
#include "daemon/api/ports.h"
#include "daemon/core/access/logins.h"
#include "daemon/core/fields.h"

#include <string.h>

/* A browser keeps a token less safely than the socket is kept, so a login makes no key or image,
 * no box but a fork, and does not reach stored secrets. */
static const char *const READABLE[] = {"/v1/boxes",     "/v1/events",    "/v1/cost",
                                       "/v1/projects",  "/v1/baselines", "/v1/tools",
                                       "/v1/snapshots", "/v1/tiers",     "/v1/daemon"};
static const char *const CHANGEABLE[] = {"/v1/boxes/{id}", "/v1/approvals", "/v1/stops",
                                         "/v1/budget"};

static bool is_beneath(const char *path, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(path, prefixes[i]))
            return true;
    return false;
}

static bool is_for_the_page(const struct exchange *x)
{
    const char *path = x->route->path;
    return x->front == &NATIVE_FRONT && (is_beneath(path, CHANGEABLE, ARRAY_LEN(CHANGEABLE)) ||
                                         (strcmp(x->route->method, "GET") == 0 &&
                                          is_beneath(path, READABLE, ARRAY_LEN(READABLE))));
}

int dashboard_admit(struct exchange *x, struct slice token, struct err *e)
{
    struct key *login = login_find(token);
    if (!login)
        return 0;
    if (!is_for_the_page(x)) {
        err_set(e, &ERR_FORBIDDEN, "%s %s is not for the dashboard", x->route->method,
                x->route->path);
        return err_remedy(e, "Use the hutch command.");
    }
    exchange_set_login(x, login);
    return 1;
}

static int make_link(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "uid", e);
    uint64_t user = LOGIN_ANY_USER;
    fields_uint(&f, "uid", 0, LOGIN_ANY_USER - 1, &user);
    const struct port *port = fields_finish(&f) < 0 ? NULL : ports_open_loopback(e);
    AUTO_JSON json_t *link = port ? login_offer((uid_t)user, e) : NULL;
    if (!link)
        return -1;
    /* A browser sends no fragment, so the code is in no request's target. */
    return exchange_reply(x, 201,
                          json_pack("{s:s++,s:O}", "url", port_origin(port).text,
                                    DASHBOARD_PATH "#login=", json_text_at(link, "key", ""),
                                    "expires_at", json_object_get(link, "expires_at")));
}

int dashboard_log_in(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "code", e);
    const char *code = "";
    fields_string(&f, "code", 255, &code);
    if (fields_finish(&f) < 0)
        return -1;
    if (!x->peer->port->is_local) {
        err_set(e, &ERR_BAD_TOKEN, "a login link works on loopback only");
        return err_remedy(e, "Sign in here with a key from `hutch key create`.");
    }
    AUTO_JSON json_t *login = login_redeem(slice_str(code), dashboard_find_visitor(x->peer->fd), e);
    if (!login)
        return -1;
    return exchange_reply(x, 200,
                          json_pack("{s:O,s:O}", "token", json_object_get(login, "key"),
                                    "expires_at", json_object_get(login, "expires_at")));
}

/* Of an API key, the page merely forgets its copy. */
int dashboard_log_out(struct exchange *x, struct err *e)
{
    struct key *login = login_find(exchange_bearer(x));
    return login && key_revoke(login, owner_principal, e) < 0 ? -1 : exchange_reply(x, 204, NULL);
}

const struct route DASHBOARD_ROUTES[] = {
    {"POST", "/v1/dashboard/links", make_link, .body = BODY_JSON},
    {0},
};
