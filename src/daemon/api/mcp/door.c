/* The door's own service: all that a box can reach of the daemon. */
#include "daemon/api/native/native.h"

#include "base/text.h"
#include "daemon/api/mcp/brokered.h"
#include "daemon/api/mcp/rpc.h"
#include "daemon/core/budget/budget.h"
#include "wire/door.h"

extern const struct route DRIVE_ROUTES_IN_A_BOX[];

static int admit(struct exchange *x, struct err *e)
{
    (void)e;
    x->box = box_reference(x->peer->box);
    exchange_set_caller(x, &(struct caller){x->box->principal, NULL});
    return 0;
}

static json_t *describe_tools(const json_t *policy)
{
    json_t *servers = json_array(), *spec;
    const char *name;
    json_object_foreach (json_object_get(policy, "servers"), name, spec)
        json_array_append_new(servers, json_string(name));
    json_t *layers = json_object_get(policy, "tools");
    return json_pack("{s:s,s:o,s:o}", "url", "http://" DOOR_SERVICE_HOST DOOR_MCP_PATH, "servers",
                     servers, "rules", layers ? json_incref(layers) : json_array());
}

/* The gate knows the network's part, and has put it in a header in place of any of the box's. */
static int describe_self(struct exchange *x, struct err *e)
{
    AUTO_BUF struct buf text = {.max = HTTP_MAX_HEAD};
    text_base64_decode(&text, exchange_header(x, DOOR_SELF_HEADER));
    json_t *self = json_parse(buf_slice(&text), e);
    if (!self)
        return -1;
    const json_t *policy = x->box->door.grants.policy;
    json_object_update_new(self, json_pack("{s:o,s:o?,s:O*}", "tools", describe_tools(policy),
                                           "budget", budget_describe(x->box), "on_behalf_of",
                                           json_object_get(policy, "on_behalf_of")));
    exchange_add_header(x, "Cache-Control", "no-store");
    return exchange_reply(x, 200, self);
}

static const struct route ROUTES[] = {
    {"POST", DOOR_MCP_PATH, brokered_serve, .body = BODY_JSON, .large_body = true, .admit = admit},
    {"GET", "/self", describe_self, .admit = admit},
    {0},
};

static void refuse(struct exchange *x, const struct err *e)
{
    (slice_equals(exchange_path(x), DOOR_MCP_PATH) ? rpc_refuse : api_refuse)(x, e);
}

const struct front DOOR_FRONT = {
    .routes = (const struct route *const[]){DRIVE_ROUTES_IN_A_BOX, ROUTES, NULL}, .refuse = refuse};
