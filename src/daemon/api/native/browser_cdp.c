/* The DevTools protocol of a box's browser, as a WebSocket behind a token. Both heads are written
 * here, so the box never sees the token, and never serves a page from the daemon's origin. */
#include "daemon/api/native/native.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/api/native/vetting.h"
#include "daemon/api/native/waiting.h"
#include "daemon/api/preview/preview.h"
#include "daemon/core/access/tokens.h"
#include "daemon/core/browser/browser.h"
#include "daemon/core/stops/stops.h"
#include "policy/tools/rules.h"

#include <stdlib.h>
#include <string.h>

#define PURPOSE "cdp"

static const int64_t PATIENCE = SECONDS(60);

struct link_to_browser {
    struct browser_action *action;
    bool has_tried_again;
    struct tunnel *tunnel;
    struct listener stops_listener;
};

static int describe_endpoint(struct exchange *x, struct err *e)
{
    struct token token;
    if (box_check_alive(x->box, e) < 0 || exchange_make_token(x, PURPOSE, &token, e) < 0)
        return -1;
    const struct port *listener = x->peer->port ? x->peer->port : ports_open_loopback(e);
    if (!listener)
        return -1;
    struct origin origin = x->peer->port ? port_origin_of(x) : port_origin(listener);
    AUTO_FREE char *endpoint = mem_format("ws%s/cdp/%s", origin.text + strlen("http"), x->box->id);
    return exchange_reply(x, 200,
                          json_pack("{s:s++,s:s,s:s}", "url", endpoint, "/", token.text, "endpoint",
                                    endpoint, "token", token.text));
}

static int admit(struct exchange *x, struct err *e)
{
    struct slice token = x->item ? slice_str(x->item) : exchange_bearer(x);
    if (!token.len) {
        err_set(e, &ERR_BAD_TOKEN, "this request has no token");
        return err_remedy(e, "Use the whole `url` from POST /v1/boxes/{id}/browser/cdp.");
    }
    if (exchange_admit_token(x, token, x->name, PURPOSE, e) < 0)
        return -1;
    if (!x->body.done || !slice_equals_nocase(exchange_header(x, "Upgrade"), "websocket"))
        return err_set(e, &ERR_INVALID, "this is a WebSocket, so connect with ws:// or wss://");
    return 0;
}

static void link_free(void *work)
{
    struct link_to_browser *link = work;
    browser_action_release(link->action);
    tunnel_free(link->tunnel);
    listener_drop(&link->stops_listener);
    free(link);
}

static void copy_header(struct buf *out, const struct http_head *head, const char *name)
{
    struct slice value;
    if (http_find_header(head, name, &value))
        http_put_header(out, (struct http_header){slice_str(name), value});
}

static int start_browser(struct exchange *x, struct link_to_browser *link, struct err *e)
{
    AUTO_JSON json_t *order =
        json_pack("{s:s,s:I}", "action", PURPOSE, "timeout_ms", (json_int_t)PATIENCE);
    browser_action_release(link->action);
    link->action = browser_act(x->box, order, &x->peer->task, e);
    exchange_wake_in(x, 0);
    return link->action ? 0 : -1;
}

/* A step: 1 once the tunnel has the request. */
static int knock(struct exchange *x, struct link_to_browser *link, struct err *e)
{
    AUTO_JSON json_t *result = NULL;
    int outcome = browser_action_outcome(link->action, &result, e);
    if (outcome <= 0)
        return outcome;
    const json_t *error = json_object_get(result, "error");
    const char *id = json_text_at(result, "text", "");
    if (strcmp(json_text_at(error, "code", ""), ERR_CRASHED.code) == 0 && !link->has_tried_again) {
        link->has_tried_again = true; /* a new client has lost nothing */
        return start_browser(x, link, e);
    }
    if (!*id || strlen(id) > 64 || id[strspn(id, "0123456789abcdef-")])
        return err_set(e, &ERR_CRASHED, "the browser gave no address for DevTools: %.300s",
                       json_text_at(error, "message", "its answer is garbled"));
    link->tunnel = tunnel_open_unchecked(x->box, BROWSER_PORT, &x->peer->task, e);
    if (!link->tunnel)
        return -1;
    struct buf *out = &link->tunnel->inward;
    buf_printf(out, "GET /devtools/browser/%s HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n", id,
               BROWSER_PORT);
    copy_header(out, x->head, "Sec-WebSocket-Key");
    copy_header(out, x->head, "Sec-WebSocket-Version");
    buf_printf(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
    x->position = clock_steady_ms() + box_patience(x->box, PATIENCE);
    return 1;
}

/* A step: 1 once the client has been told that the WebSocket is open. x->position is its limit. */
static int pass_head(struct exchange *x, struct tunnel *t, struct err *e)
{
    if (tunnel_step(t, e) < 0)
        return -1;
    struct http_head head;
    struct slice rest = buf_slice(&t->outward);
    int taken = rest.len ? http_take_response_to_head(&rest, &head, e) : 0;
    if (taken == 0 && !t->outward_ended && clock_steady_ms() < x->position) {
        exchange_wake_in(x, x->position - clock_steady_ms());
        return 0;
    }
    if (taken <= 0 || head.status != 101)
        return err_set(e, &ERR_CRASHED, "the browser did not accept the WebSocket");
    exchange_take_over(x);
    buf_printf(&x->peer->out, "HTTP/1.1 101 Switching Protocols\r\n");
    copy_header(&x->peer->out, &head, "Sec-WebSocket-Accept");
    buf_printf(&x->peer->out, "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
    buf_consume(&t->outward, t->outward.len - rest.len);
    return 1;
}

static int connect_to_browser(struct exchange *x, struct err *e)
{
    int status = x->begun
                     ? api_check_action_stops(x->box, TOOL_BROWSER, e) < 0 ? -1 : 1
                     : api_vet_action(x, TOOL_BROWSER, json_pack("{s:s}", "action", PURPOSE), e);
    if (status <= 0)
        return status;
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    struct link_to_browser *link = x->work;
    if (exchange_begins(x)) {
        link = exchange_begin_work(x, sizeof *link, link_free);
        bell_listen(&stops_changed, &link->stops_listener, &x->peer->task);
        return start_browser(x, link, e);
    }
    if (!link->tunnel)
        status = knock(x, link, e);
    if (!link->tunnel)
        return status;
    if (!x->responding)
        status = pass_head(x, link->tunnel, e);
    return status <= 0 ? status : relay_both_ways(x, link->tunnel, false, e);
}

const struct route CDP_ROUTES[] = {
    {"POST", "/v1/boxes/{id}/browser/cdp", describe_endpoint, .for_keys = true},
    {"GET", "/cdp/{name}", connect_to_browser, .body = BODY_STREAM, .admit = admit},
    {"GET", "/cdp/{name}/{item}", connect_to_browser, .body = BODY_STREAM, .admit = admit},
    {0},
};
