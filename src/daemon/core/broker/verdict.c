#include "daemon/core/broker/verdict.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/core/stops/stops.h"
#include "policy/tools/rules.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RECORDED = 16 * 1024, MAX_RECORDED_MEMBER = 1024 };

struct verdict *verdict_new(struct box *box, const char *tool, json_t *arguments,
                            struct task *owner)
{
    struct verdict *v = mem_zalloc(sizeof *v);
    *v = (struct verdict){.box = box_reference(box),
                          .tool = mem_format("%.*s", SERVER_MAX_NAME + TOOL_MAX_NAME + 2, tool),
                          .arguments = arguments,
                          .owner = owner,
                          .decision = "deny",
                          .begun_at = clock_steady_ms()};
    bell_listen(&stops_changed, &v->stops_listener, owner);
    bell_listen(&box->changed, &v->box_listener, owner);
    return v;
}

int verdict_check(const struct verdict *v, struct err *e)
{
    if (stop_check_tool(v->box, v->tool, e) < 0 || box_check_alive(v->box, e) < 0)
        return -1;
    return tools_check_call(v->box->door.grants.policy, v->tool, v->arguments, e);
}

int verdict_await(struct verdict *v, const char *kind, struct err *e)
{
    if (verdict_check(v, e) < 0)
        return -1;
    if (!v->approval && tools_action(v->box->door.grants.policy, v->tool) == TOOL_ALLOW) {
        v->decision = "allow";
        return 1;
    }
    if (!v->approval)
        v->approval = approval_ask(v->box, kind, v->tool, json_deep_copy(v->arguments), v->unshown,
                                   v->owner, e);
    int outcome = v->approval ? approval_outcome(v->approval, e) : -1;
    if (outcome != 0)
        v->decision = outcome > 0 ? "approved" : "rejected";
    return outcome;
}

static size_t size_of(const json_t *value)
{
    return json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
}

/* A long text must not push the short arguments, which say where it went, out of the record. */
static json_t *abridge(json_t *arguments)
{
    if (size_of(arguments) <= MAX_RECORDED)
        return json_incref(arguments);
    json_t *kept = json_object(), *value;
    size_t total = 0;
    const char *name;
    json_object_foreach (arguments, name, value) {
        size_t size = size_of(value);
        total += strlen(name) + min_u64(size, MAX_RECORDED_MEMBER) + sizeof "\"\":,";
        if (total <= MAX_RECORDED)
            json_object_set_new(kept, name,
                                size <= MAX_RECORDED_MEMBER ? json_incref(value)
                                                            : json_sprintf("[%zu bytes]", size));
    }
    return kept;
}

void verdict_record(struct verdict *v, bool is_error, const struct err *failure, json_t *more)
{
    json_t *arguments = abridge(v->arguments);
    size_t dot = strcspn(v->tool, ".");
    struct slice server = v->tool[dot] ? slice_of(v->tool, dot) : slice_str("hutch");
    json_t *data = json_pack("{s:o,s:o,s:o,s:s,s:b,s:I,s:o*,s:o*}", "tool",
                             json_lossy(slice_str(v->tool)), "server", json_lossy(server),
                             "arguments", arguments, "decision", v->decision, "is_error", is_error,
                             "duration_ms", (json_int_t)(clock_steady_ms() - v->begun_at),
                             "abridged", arguments == v->arguments ? NULL : json_true(), "message",
                             failure ? json_lossy(slice_str(failure->cause)) : NULL);
    json_object_set(data, "on_behalf_of",
                    json_object_get(v->box->door.grants.policy, "on_behalf_of"));
    json_object_update_new(data, more);
    events_add(v->box, "tool.called", SOURCE_HOST, data);
    v->is_recorded = true;
}

void verdict_free(struct verdict *v)
{
    if (!v)
        return;
    struct err e;
    err_set(&e, &ERR_CONFLICT, "the caller gave up on it");
    if (!v->is_recorded)
        verdict_record(v, true, &e, NULL);
    approval_release(&v->approval);
    listener_drop(&v->stops_listener);
    listener_drop(&v->box_listener);
    box_drop(&v->box);
    json_decref(v->arguments);
    json_decref(v->unshown);
    free(v->tool);
    free(v);
}
