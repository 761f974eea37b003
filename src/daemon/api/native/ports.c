/* The routes that lead to a port in a box. */
#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/api/native/waiting.h"
#include "daemon/api/preview/preview.h"
#include "daemon/core/access/tokens.h"
#include "daemon/core/events.h"

#define UPGRADE "hutch-tcp"

static int read_port(const struct exchange *x, uint16_t *port, struct err *e)
{
    uint64_t number;
    if (!slice_to_u64(slice_str(x->name), &number) || number == 0 || number > UINT16_MAX)
        return err_set(e, &ERR_INVALID, "a port must be a whole number from 1 to 65535");
    *port = (uint16_t)number;
    return 0;
}

static int open_preview(struct exchange *x, struct err *e)
{
    uint16_t port = 0;
    struct host_text domain;
    struct token token;
    bool is_secure = false;
    if (read_port(x, &port, e) < 0 || box_check_alive(x->box, e) < 0 ||
        preview_domain(x, &domain, &is_secure, e) < 0 ||
        exchange_make_token(x, preview_purpose_of(port).text, &token, e) < 0)
        return -1;
    events_add(x->box, "port.opened", SOURCE_HOST, json_pack("{s:i}", "port", port));
    AUTO_FREE char *origin =
        mem_format("%s://%u-%s.%s", is_secure ? "https" : "http", port, x->box->id, domain.text);
    return exchange_reply(x, 200,
                          json_pack("{s:i,s:s,s:s,s:s++}", "port", port, "origin", origin, "token",
                                    token.text, "url", origin, "/?" PREVIEW_TOKEN "=", token.text));
}

static int connect_to_port(struct exchange *x, struct err *e)
{
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_begins(x)) {
        uint16_t port = 0;
        if (!x->body.done || !slice_equals_nocase(exchange_header(x, "Upgrade"), UPGRADE))
            return err_set(e, &ERR_INVALID, "this route needs `Upgrade: " UPGRADE "`, and no body");
        x->work = read_port(x, &port, e) < 0 ? NULL : tunnel_open(x->box, port, &x->peer->task, e);
        x->release_work = tunnel_free;
    }
    if (!x->responding) {
        int connected = x->work ? tunnel_step(x->work, e) : -1;
        if (connected <= 0)
            return connected;
        exchange_take_over(x);
        bell_listen(&x->box->changed, &x->listener, &x->peer->task);
        exchange_write(x,
                       slice_str("HTTP/1.1 101 Switching Protocols\r\nHutch-Version: " HUTCH_VERSION
                                 "\r\nConnection: Upgrade\r\nUpgrade: " UPGRADE "\r\n\r\n"));
    }
    return relay_both_ways(x, x->work, true, e);
}

#define PORT "/v1/boxes/{id}/ports/{name}"

const struct route PORT_ROUTES[] = {
    {"POST", PORT, open_preview, .for_keys = true},
    {"GET", PORT "/connect", connect_to_port, .body = BODY_STREAM, .for_keys = true},
    {0},
};
