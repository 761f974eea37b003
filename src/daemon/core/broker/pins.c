/* A server's first tools are taken on trust. Any other set under its name waits for the owner. */
#include "daemon/store/pins.h"

#include "base/text.h"
#include "daemon/core/broker/broker.h"
#include "daemon/core/broker/server.h"
#include "daemon/core/events.h"

#include <string.h>

enum { SHORTEST_DIGEST = 8 };

int pins_check(struct server *s, struct err *e)
{
    const char *digest = json_string_value(s->digest);
    enum pin_state state = s->is_accepted ? PIN_ACCEPTED : store_pin_state(s->name, digest);
    if (state == PIN_UNKNOWN) {
        AUTO_JSON json_t *earlier = store_accepted_tools(s->name);
        state = earlier ? PIN_HELD : PIN_ACCEPTED;
        store_add_pin(s->name, digest, s->tools, s->client->id, !earlier);
        events_add(s->client, earlier ? "server.held" : "server.pinned", SOURCE_HOST,
                   json_pack("{s:s,s:s}", "server", s->name, "digest", digest));
    }
    s->is_accepted = state == PIN_ACCEPTED;
    if (s->is_accepted)
        return 0;
    err_set(e, &ERR_FORBIDDEN, "server `%s` is held: its tools are not those that were accepted",
            s->name);
    return err_remedy(e,
                      "Ask the operator to look at `hutch tools ls`, and run `hutch tools accept "
                      "%s %.12s`.",
                      s->name, digest);
}

static json_t *compare(json_t *before, json_t *now)
{
    json_t *added = json_array(), *changed = json_array(), *removed = json_array(), *tool;
    const char *name;
    json_object_foreach (now, name, tool)
        if (!json_equal(json_object_get(before, name), tool))
            json_array_append_new(json_object_get(before, name) ? changed : added,
                                  json_string(name));
    json_object_foreach (before, name, tool)
        if (!json_object_get(now, name))
            json_array_append_new(removed, json_string(name));
    return json_pack("{s:o,s:o,s:o}", "added", added, "changed", changed, "removed", removed);
}

static bool is_held(const json_t *pin)
{
    return json_is_null(json_object_get(pin, "accepted_at"));
}

/* Returns pin. */
static json_t *describe(json_t *pin)
{
    json_t *tools = json_object_get(pin, "tools"), *list = json_array(), *tool;
    AUTO_JSON json_t *before =
        is_held(pin) ? store_accepted_tools(json_text_at(pin, "server", "")) : json_incref(tools);
    const char *name;
    json_object_foreach (tools, name, tool)
        json_array_append(list, tool);
    json_object_update_new(pin, compare(before, tools));
    json_object_set_new(pin, "state", json_string(is_held(pin) ? "held" : "accepted"));
    json_object_set_new(pin, "tools", list);
    return pin;
}

json_t *pins_next(int64_t *after)
{
    json_t *pin = store_next_pin(NULL, after);
    return pin ? describe(pin) : NULL;
}

json_t *pins_accept(const char *server, const char *digest, struct err *e)
{
    int64_t chosen = 0;
    size_t count = 0;
    if (digest && strlen(digest) < SHORTEST_DIGEST) {
        err_set(e, &ERR_INVALID, "a digest needs at least %d characters", SHORTEST_DIGEST);
        return NULL;
    }
    for (int64_t after = 0;;) {
        AUTO_JSON json_t *pin = store_next_pin(server, &after);
        if (!pin)
            break;
        const char *own = json_text_at(pin, "digest", "");
        if (digest ? text_starts_with(own, digest) : is_held(pin)) {
            chosen = after - 1;
            count++;
        }
    }
    if (count != 1) {
        err_set(e, count ? &ERR_CONFLICT : &ERR_NOT_FOUND, "server `%.100s` has %s held", server,
                count ? "several sets of tools" : "no such tools");
        err_remedy(e, "Name a server and a digest from `hutch tools ls`.");
        return NULL;
    }
    AUTO_JSON json_t *pin = store_next_pin(server, &(int64_t){chosen});
    store_accept_pin(server, json_text_at(pin, "digest", ""));
    events_add_own(
        owner_principal, "server.accepted",
        json_pack("{s:s,s:O}", "server", server, "digest", json_object_get(pin, "digest")));
    return describe(store_next_pin(server, &chosen));
}
