#include "daemon/api/mcp/brokered.h"

#include "daemon/api/mcp/rpc.h"
#include "daemon/core/broker/broker.h"
#include "daemon/core/memory/memory.h"

static json_t *instructions(const struct exchange *x)
{
    (void)x;
    return json_string("These tools are named SERVER.TOOL. A policy checks each call, and may make "
                       "it wait for a person. A refusal starts with `hutch:` and says what to do; "
                       "repeating the call will not help.");
}

static void *begin_list(struct exchange *x)
{
    return catalogue_open(x->box, &x->peer->task);
}

static json_t *step_list(void *catalogue)
{
    json_t *listed = catalogue_step(catalogue);
    json_object_del(listed, "servers");
    return listed;
}

static void release_list(void *catalogue)
{
    catalogue_free(catalogue);
}

static void *begin(struct exchange *x, const char *name, const json_t *arguments)
{
    if (!x->peer->box)
        memory_note_outside_call(x->box, name);
    return tool_call_begin(x->box, name, arguments, &x->peer->task);
}

static json_t *step(void *call)
{
    return tool_call_step(call);
}

static void release(void *call)
{
    tool_call_free(call);
}

static const struct toolset BROKERED_TOOLS = {
    .name = "hutch-broker",
    .instructions = instructions,
    .begin_list = begin_list,
    .listing = {step_list, release_list},
    .begin = begin,
    .step = step,
    .release = release,
};

int brokered_serve(struct exchange *x, struct err *e)
{
    return !x->work && box_check_alive(x->box, e) < 0 ? -1
                                                      : rpc_serve(x, &BROKERED_TOOLS, RPC_HTTP);
}
