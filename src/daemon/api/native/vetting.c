#include "daemon/api/native/vetting.h"

#include "daemon/core/broker/broker.h"
#include "daemon/core/broker/verdict.h"
#include "daemon/core/stops/stops.h"
#include "policy/tools/rules.h"

/* A stop of the whole box is for the route to report, since a frozen one can still be looked at. */
static bool is_stopped_by_name(const struct box *box, const char *tool)
{
    struct err e;
    return stop_check_tool(box, tool, &e) < 0 && stop_check_tool(box, "", &e) == 0;
}

/* Takes arguments, which leave out the request's member `unshown` or, if that is NULL, any part of
 * it. A call that no rule is about has its usual events, and no more. */
static int vet(struct exchange *x, const char *tool, const char *kind, json_t *arguments,
               const char *unshown, struct err *e)
{
    AUTO_JSON json_t *described = arguments;
    if (!x->verdict && !tools_have_rule(x->box->door.grants.policy, tool) &&
        !is_stopped_by_name(x->box, tool))
        return 1;
    if (!x->verdict) {
        x->verdict = verdict_new(x->box, tool, json_incref(described), &x->peer->task);
        if (!unshown)
            x->verdict->unshown = json_deep_copy(x->json);
        else if (json_object_get(described, unshown))
            x->verdict->unshown = json_deep_copy(json_object_get(x->json, unshown));
    }
    int outcome = x->verdict->is_recorded ? 1 : verdict_await(x->verdict, kind, e);
    if (outcome != 0 && !x->verdict->is_recorded)
        verdict_record(x->verdict, outcome < 0, outcome < 0 ? e : NULL, NULL);
    return outcome;
}

int api_vet_command(struct exchange *x, struct err *e)
{
    return x->begun ? 1
                    : vet(x, TOOL_EXEC, "command", own_call_describe_command(x->json), "env", e);
}

int api_vet_code(struct exchange *x, struct err *e)
{
    return x->begun ? 1
                    : vet(x, TOOL_CODE, "command",
                          json_is_object(x->json) ? json_copy(x->json) : json_object(), "env", e);
}

int api_check_action_stops(const struct box *box, const char *tool, struct err *e)
{
    return stop_check_tool(box, tool, e) < 0 ? -1 : stop_check_tool(box, TOOL_EXEC, e);
}

int api_vet_action(struct exchange *x, const char *tool, json_t *arguments, struct err *e)
{
    AUTO_JSON json_t *described = arguments;
    if (x->begun)
        return 1;
    if (!is_stopped_by_name(x->box, tool) && api_check_action_stops(x->box, tool, e) < 0)
        return -1;
    return vet(x, tool, "command", json_incref(described), NULL, e);
}

int api_vet_look(struct exchange *x, const char *tool, const char *action, struct err *e)
{
    if (!x->caller.key)
        return 0;
    const json_t *policy = x->box->door.grants.policy;
    AUTO_JSON json_t *arguments = json_pack("{s:s}", "action", action);
    if (api_check_action_stops(x->box, tool, e) < 0 ||
        tools_check_call(policy, tool, arguments, e) < 0)
        return -1;
    if (tools_action(policy, tool) == TOOL_ALLOW)
        return 0;
    err_set(e, &ERR_FORBIDDEN, "the policy has a person approve each use of %s", tool);
    return err_remedy(e, "Send the action `%s`, which waits for that.", action);
}

int api_vet_file(struct exchange *x, enum guest_op op, struct err *e)
{
    static const struct {
        const char *tool, *operation;
    } calls[] = {
        [GUEST_READ] = {TOOL_READ_FILE, "read"},    [GUEST_STAT] = {TOOL_READ_FILE, "stat"},
        [GUEST_LIST] = {TOOL_READ_FILE, "list"},    [GUEST_PACK] = {TOOL_READ_FILE, "tree"},
        [GUEST_WATCH] = {TOOL_READ_FILE, "watch"},  [GUEST_WRITE] = {TOOL_WRITE_FILE, "write"},
        [GUEST_MKDIR] = {TOOL_WRITE_FILE, "mkdir"}, [GUEST_MOVE] = {TOOL_WRITE_FILE, "move"},
        [GUEST_UNPACK] = {TOOL_WRITE_FILE, "tree"}, [GUEST_REMOVE] = {TOOL_WRITE_FILE, "remove"},
    };
    if (x->begun)
        return 1;
    return vet(x, calls[op].tool, "file",
               own_call_describe_file(calls[op].operation, exchange_parameter(x, "path"),
                                      exchange_parameter(x, "to"), exchange_parameter(x, "user")),
               "env", e);
}
