/* The routes with which the owner lets others in. */
#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/api/ports.h"
#include "daemon/core/door/manifest.h"

#include <inttypes.h>

static int create_key(struct exchange *x, struct err *e)
{
    if (!x->items) {
        AUTO_JSON json_t *manifest = NULL;
        int fetched = manifest_fetch(&x->manifest, &x->peer->task, &manifest, e);
        if (fetched <= 0)
            return fetched;
        x->items = key_create(x->json, x->caller.principal, manifest, e);
    }
    return x->items ? exchange_reply_durably(x, 201, e) : -1;
}

static int list_keys(struct exchange *x, struct err *e)
{
    uint64_t limit, after = 0;
    if (exchange_page_size(x, &limit, e) < 0 ||
        exchange_number(x, "after", 0, INT64_MAX, &after, e) < 0)
        return -1;
    json_t *items = json_array();
    for (const struct key *key = NULL; (key = key_next(key));) {
        if (key->place <= (int64_t)after)
            continue;
        if (json_array_size(items) == limit) {
            AUTO_FREE char *next = mem_format("%" PRId64, key->place - 1);
            return exchange_reply_page(x, items, next);
        }
        json_array_append_new(items, key_describe(key));
    }
    return exchange_reply_page(x, items, NULL);
}

static int revoke_key(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        struct key *key = key_find(x->name);
        key = key ? key : key_find_by_text(slice_str(x->name), e);
        if (!key)
            return err_set(e, &ERR_NO_KEY, "there is no such key");
        if (key_revoke(key, x->caller.principal, e) < 0)
            return -1;
    }
    return exchange_reply_durably(x, 204, e);
}

static int open_listener(struct exchange *x, struct err *e)
{
    const struct port *port = ports_open_loopback(e);
    return port ? exchange_reply(
                      x, 200,
                      json_pack("{s:s,s:i}", "url", port_origin(port).text, "port", port->number))
                : -1;
}

const struct route KEY_ROUTES[] = {
    {"POST", "/v1/keys", create_key, .body = BODY_JSON, .large_body = true},
    {"GET", "/v1/keys", list_keys, .parameters = "limit after"},
    {"DELETE", "/v1/keys/{name}", .handle = revoke_key},
    {"POST", "/v1/listener", .handle = open_listener},
    {0},
};
