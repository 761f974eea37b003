#include "daemon/api/fronts.h"

#include "base/mem.h"
#include "daemon/api/native/native.h"
#include "daemon/api/preview/preview.h"

#include <stdlib.h>

/* A browser has one, or a few. Each that a stranger sends costs two MACs. */
enum { MOST_COOKIE_TOKENS = 8 };

struct visit {
    struct preview_address address;
    struct tunnel *tunnel;
    bool is_answered; /* the box's last head has been passed on */
};

static void visit_free(void *work)
{
    struct visit *v = work;
    tunnel_free(v->tunnel);
    free(v);
}

static bool claims(const struct exchange *x)
{
    return preview_read_address(x, &(struct preview_address){0});
}

static int try_token(struct exchange *x, const struct preview_address *to, struct slice token,
                     struct err *e)
{
    int status = exchange_admit_token(x, token, to->box, preview_purpose_of(to->port).text, e);
    if (status < 0 && e->kind == &ERR_BAD_TOKEN)
        status = exchange_admit_token(x, token, to->box, PREVIEW_ALL_PORTS, e);
    return status;
}

/* Browsers send a cookie for other pages too, above all for a neighbour in the same domain. Such a
 * page may lead here, and do nothing else. */
static bool is_from_elsewhere(const struct exchange *x)
{
    struct slice origin, site = exchange_header(x, "Sec-Fetch-Site");
    if (http_find_header(x->head, "Origin", &origin))
        return !port_is_origin(origin, exchange_header(x, "Host"));
    return site.len && !slice_equals(site, "same-origin") &&
           !slice_equals(exchange_header(x, "Sec-Fetch-Dest"), "document");
}

static int admit(struct exchange *x, struct err *e)
{
    struct visit *v = exchange_begin_work(x, sizeof *v, visit_free);
    const struct preview_address *to = &v->address;
    preview_read_address(x, &v->address);
    if (!slice_starts_with(x->head->target, "/"))
        return err_set(e, &ERR_BAD_HTTP, "a preview's target must be a path");
    const struct slice shown[] = {preview_query_token(x), exchange_header(x, "Hutch-Token"),
                                  exchange_header(x, "E2B-Traffic-Access-Token"),
                                  exchange_header(x, "X-Daytona-Preview-Token"),
                                  slice_str(to->token)};
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        if (shown[i].len)
            return try_token(x, to, shown[i], e);
    struct slice cookies = exchange_header(x, "Cookie"), token;
    for (int i = 0; i < MOST_COOKIE_TOKENS && preview_next_cookie_token(x, &cookies, &token); i++) {
        if (is_from_elsewhere(x))
            return err_set(e, &ERR_FOREIGN, "another site may not use this preview");
        if (try_token(x, to, token, e) == 0 || e->kind != &ERR_BAD_TOKEN)
            return x->box ? 0 : -1;
    }
    err_set(e, &ERR_BAD_TOKEN, "this preview is private");
    return err_remedy(e, "Open the whole URL that `hutch port` prints.");
}

/* So that the token stays out of the address bar, the history and the page's own scripts. */
static int send_to_clean_address(struct exchange *x)
{
    AUTO_BUF struct buf location = {.max = 2 * (size_t)HTTP_MAX_HEAD};
    buf_printf(&location, "%s", port_origin_of(x).text);
    preview_put_target(x, &location);
    exchange_add_header(x, "Location", buf_str(&location));
    return exchange_reply_bytes(x, 303, NULL, slice_str(""));
}

static int begin(struct exchange *x, struct visit *v, struct err *e)
{
    struct slice token = preview_query_token(x);
    AUTO_FREE char *cookie = token.len ? preview_cookie(x, token) : NULL;
    if (cookie)
        exchange_add_header(x, "Set-Cookie", cookie);
    if (cookie && slice_equals(x->head->method, "GET") &&
        slice_equals(exchange_header(x, "Sec-Fetch-Dest"), "document"))
        return send_to_clean_address(x);
    v->tunnel = tunnel_open(x->box, v->address.port, &x->peer->task, e);
    if (!v->tunnel)
        return -1;
    preview_put_request(x, &v->address, &v->tunnel->inward);
    exchange_take_over(x);
    x->responding = false; /* until the box answers, a failure is ours to tell */
    return HANDLER_WAIT;
}

static int pass_heads(struct exchange *x, struct visit *v, struct err *e)
{
    struct tunnel *t = v->tunnel;
    while (!v->is_answered && exchange_has_room(x)) {
        struct http_head head;
        struct slice rest = buf_slice(&t->outward);
        int taken = rest.len ? http_take_response_to_head(&rest, &head, e) : 0;
        if (taken < 0 || (taken == 0 && t->outward_ended)) {
            err_set(e, &ERR_PORT_CLOSED, "what listens on port %u did not answer in HTTP/1.1",
                    t->port);
            return err_remedy(e,
                              "Look at its log; for another protocol, use `hutch port --local`.");
        }
        if (taken == 0)
            break;
        x->responding = true;
        preview_put_response(x, &v->address, &head, &x->peer->out);
        buf_consume(&t->outward, t->outward.len - rest.len);
        v->is_answered = head.status >= 200 || head.status == 101;
        exchange_wake_in(x, 0); /* the tunnel has room again */
    }
    return 0;
}

static int serve(struct exchange *x, struct err *e)
{
    struct visit *v = x->work;
    int status = exchange_begins(x) ? begin(x, v, e) : HANDLER_WAIT;
    if (status != HANDLER_WAIT)
        return status;
    if (!v->is_answered) {
        relay_inward(x, v->tunnel);
        if (tunnel_step(v->tunnel, e) < 0 || pass_heads(x, v, e) < 0)
            return -1;
    }
    if (v->is_answered)
        return relay_both_ways(x, v->tunnel, false, e);
    if (x->peer->in.len && tunnel_has_room(v->tunnel))
        exchange_wake_in(x, 0);
    return HANDLER_WAIT;
}

const struct front PREVIEW_FRONT = {
    .claims = claims,
    .catch_all = &(const struct route){"GET", "", serve, .body = BODY_STREAM, .admit = admit},
    .refuse = api_refuse,
};
