/* The tools that a box is shown. That is a courtesy: each call is checked by itself. */
#include "daemon/core/broker/broker.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/approvals/approvals.h"
#include "daemon/core/broker/drive_tools.h"
#include "daemon/core/broker/server.h"
#include "daemon/core/memory/memory.h"
#include "daemon/core/stops/stops.h"
#include "policy/tools/rules.h"

#include <stdlib.h>
#include <string.h>

/* Less than clients wait for a list, so that one slow server does not cost them the others. */
static const int64_t PATIENCE = SECONDS(25);

struct awaited {
    struct server *server;
    struct listener listener;
    struct server_count since;
    bool has_failed_before;
    int outcome;
    struct err failure;
    json_t *tools;
};

struct catalogue {
    struct box *box;
    struct task timer;
    int64_t deadline;
    size_t count;
    struct awaited servers[];
};

static void wake(void *task)
{
    task_wake(task);
}

struct catalogue *catalogue_open(struct box *box, struct task *owner)
{
    json_t *specs = json_object_get(box->door.grants.policy, "servers"), *spec;
    struct catalogue *c = mem_zalloc(sizeof *c + json_object_size(specs) * sizeof *c->servers);
    c->box = box_reference(box);
    c->deadline = clock_steady_ms() + PATIENCE;
    task_init(&c->timer, wake, owner);
    const char *name;
    json_object_foreach (specs, name, spec) {
        struct awaited *a = &c->servers[c->count];
        if (!(a->server = server_find(box, name)))
            continue;
        a->since = a->server->count;
        a->has_failed_before = a->server->retry_at;
        bell_listen(&a->server->changed, &a->listener, owner);
        c->count++;
    }
    return c;
}

static void offer(const struct box *box, const char *name, const json_t *definition, json_t *tools)
{
    const json_t *policy = box->door.grants.policy;
    if (tools_action(policy, name) == TOOL_DENY || stop_check_tool(box, name, &(struct err){0}) < 0)
        return;
    json_t *tool = json_copy((json_t *)definition);
    json_object_set_new(tool, "name", json_string(name));
    /* What has been redacted may no longer fit it, and clients check. */
    AUTO_JSON json_t *redactions = tools_gather(policy, name, "redact");
    if (json_array_size(redactions))
        json_object_del(tool, "outputSchema");
    json_array_append_new(tools, tool);
}

static void offer_built_in(const struct box *box, json_t *tools)
{
    AUTO_JSON json_t *all = drive_tools(box), *memory = memory_tools(box),
                     *asking = approval_tools(box);
    json_array_extend(all, memory);
    json_array_extend(all, asking);
    size_t i;
    const json_t *tool;
    json_array_foreach (all, i, tool)
        offer(box, json_text_at(tool, "name", ""), tool, tools);
}

/* Returns how the server is. */
static json_t *offer_server(const struct box *box, const struct awaited *a, json_t *tools)
{
    const char *name;
    const json_t *tool;
    json_object_foreach (a->tools, name, tool) {
        AUTO_FREE char *whole = mem_format("%s.%s", a->server->name, name);
        offer(box, whole, tool, tools);
    }
    AUTO_FREE char *message =
        a->outcome < 0 ? mem_format("%s. %s", a->failure.cause, a->failure.remedy) : NULL;
    return json_pack("{s:s,s:s,s:o?}", "name", a->server->name, "state",
                     a->outcome > 0                      ? "ready"
                     : a->outcome == 0                   ? "starting"
                     : a->failure.kind == &ERR_FORBIDDEN ? "held"
                                                         : "failed",
                     "message", message ? json_lossy(slice_str(message)) : NULL);
}

json_t *catalogue_step(struct catalogue *c)
{
    int64_t left = c->deadline - clock_steady_ms();
    bool waits = false;
    for (struct awaited *a = c->servers; a < c->servers + c->count; a++) {
        if (a->outcome == 0 && (a->outcome = server_await(a->server, a->since, &a->failure)) > 0) {
            a->outcome = pins_check(a->server, &a->failure) < 0 ? -1 : 1;
            a->tools = a->outcome > 0 ? json_incref(a->server->tools) : NULL;
        }
        waits = waits || (a->outcome == 0 && !a->has_failed_before);
    }
    if (waits && left > 0) {
        task_wake_in(&c->timer, left);
        return NULL;
    }
    json_t *tools = json_array(), *servers = json_array();
    for (size_t i = 0; i < c->count; i++)
        json_array_append_new(servers, offer_server(c->box, &c->servers[i], tools));
    offer_built_in(c->box, tools);
    return json_pack("{s:o,s:o}", "tools", tools, "servers", servers);
}

void catalogue_free(struct catalogue *c)
{
    for (struct awaited *a = c->servers; a < c->servers + c->count; a++) {
        listener_drop(&a->listener);
        server_drop(&a->server);
        json_decref(a->tools);
    }
    task_drop(&c->timer);
    box_drop(&c->box);
    free(c);
}
