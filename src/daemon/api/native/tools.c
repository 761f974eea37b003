#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/core/broker/broker.h"
#include "daemon/core/fields.h"
#include "policy/tools/rules.h"

#include <inttypes.h>

/* A set of tools may be large, so a page may hold fewer than its limit. */
enum { PAGE_BYTES = 1024 * 1024 };

static int list_pins(struct exchange *x, struct err *e)
{
    uint64_t limit, given = 0;
    if (exchange_page_size(x, &limit, e) < 0 ||
        exchange_number(x, "after", 0, INT64_MAX, &given, e) < 0)
        return -1;
    json_t *items = json_array();
    size_t bytes = 0;
    for (int64_t after = (int64_t)given;;) {
        int64_t last = after;
        AUTO_JSON json_t *pin = pins_next(&after);
        if (!pin || json_array_size(items) == limit || bytes > PAGE_BYTES) {
            AUTO_FREE char *next = pin ? mem_format("%" PRId64, last) : NULL;
            return exchange_reply_page(x, items, next);
        }
        bytes += json_dumpb(pin, NULL, 0, JSON_COMPACT);
        json_array_append(items, pin);
    }
}

static int accept_pin(struct exchange *x, struct err *e)
{
    if (!x->items) {
        struct fields f = fields_of(x->json, "", "digest", e);
        const char *digest = NULL;
        fields_string(&f, "digest", 64, &digest);
        if (fields_finish(&f) < 0 || !(x->items = pins_accept(x->name, digest, e)))
            return -1;
    }
    return exchange_reply_durably(x, 200, e);
}

static void release_catalogue(void *catalogue)
{
    catalogue_free(catalogue);
}

static int list_tools(struct exchange *x, struct err *e)
{
    if (box_check_alive(x->box, e) < 0)
        return -1;
    if (exchange_begins(x)) {
        x->work = catalogue_open(x->box, &x->peer->task);
        x->release_work = release_catalogue;
    }
    json_t *listed = catalogue_step(x->work), *tool;
    size_t i;
    json_array_foreach (json_object_get(listed, "tools"), i, tool) {
        enum tool_action action =
            tools_action(x->box->door.grants.policy, json_text_at(tool, "name", ""));
        json_object_set_new(tool, "action", json_string(TOOL_ACTIONS[action]));
    }
    return listed ? exchange_reply(x, 200, listed) : HANDLER_WAIT;
}

const struct route TOOL_ROUTES[] = {
    {"GET", "/v1/boxes/{id}/tools", .handle = list_tools, .for_keys = true},
    {"GET", "/v1/tools", list_pins, .parameters = "limit after"},
    {"POST", "/v1/tools/{name}/accept", accept_pin, .body = BODY_JSON},
    {0},
};
