/* The connections that wait in the gate, as gate/asking/asking.h describes it. */
#include "daemon/core/approvals/request.h"

#include "base/mem.h"
#include "policy/approvals/asked.h"
#include "policy/ceiling.h"

#include <stdlib.h>

#define AUTO_LOADED __attribute__((cleanup(drop_loaded)))

struct call {
    LIST_ENTRY(call) link;
    int64_t number;
    uint64_t generation; /* of the gate that made it */
    struct task task;
    struct listener gate_listener;
    struct approval *approval;
};

static LIST_HEAD(, call) calls;

static void drop_loaded(struct policy **policy)
{
    policy_free(*policy);
}

static void add_principals(json_t *networks, const json_t *manifest, const char *principal)
{
    const json_t *settings = json_object_get(json_object_get(manifest, "principals"), principal);
    json_t *network = json_object_get(json_object_get(settings, "ceiling"), "network");
    if (network)
        json_array_append(networks, network);
}

json_t *approval_network_ceilings(const struct box *box, const json_t *manifest)
{
    json_t *networks = json_array();
    const json_t *ceiling = ceiling_of(manifest);
    json_t *network = json_object_get(ceiling, "network");
    if (ceiling)
        json_array_append_new(networks, network ? json_incref(network) : json_object());
    add_principals(networks, manifest, box->principal);
    add_principals(networks, manifest, json_text_at(box->door.grants.policy, "on_behalf_of", ""));
    return networks;
}

static int check_connection(const struct approval *a, const json_t *manifest, struct err *e)
{
    struct host_name host;
    uint16_t port;
    AUTO_LOADED struct policy *policy = policy_load(a->box->door.grants.policy, e);
    if (!policy || host_parse_with_port(slice_str(json_text_at(a->record, "subject", "")), &host,
                                        &port, e) < 0)
        return -1;
    AUTO_JSON json_t *terms = asked_terms(policy, &host, port);
    if (!json_equal(terms, a->arguments))
        return err_set(e, &ERR_CONFLICT,
                       "the box's rules for that host have changed since it asked");
    AUTO_JSON json_t *networks = approval_network_ceilings(a->box, manifest);
    for (size_t i = 0; i < json_array_size(networks); i++)
        if (asked_check_ceiling(policy, &host, port, json_array_get(networks, i), e) < 0)
            return -1;
    return 0;
}

/* `why` is NULL if it is approved. */
static void tell_gate(int64_t number, const struct err *why)
{
    struct ticket unheeded = {0};
    gate_send(json_pack("{s:s,s:I,s:b,s:o}", "op", "ask.answer", "call", (json_int_t)number,
                        "approved", !why, "why", json_lossy(slice_str(why ? why->cause : ""))),
              -1, &unheeded, NULL);
    ticket_drop(&unheeded);
}

static void call_free(struct call *call)
{
    approval_release(&call->approval);
    listener_drop(&call->gate_listener);
    task_drop(&call->task);
    LIST_REMOVE(call, link);
    free(call);
}

static void call_step(void *context)
{
    struct call *call = context;
    if (call->generation == gate_generation()) {
        struct err e;
        int outcome = approval_outcome(call->approval, &e);
        if (outcome == 0)
            return;
        tell_gate(call->number, outcome < 0 ? &e : NULL);
    }
    call_free(call);
}

static struct approval *ask(const json_t *message, struct task *owner, struct err *e)
{
    static const struct approval_effect effect = {.check = check_connection, .is_quiet = true};
    struct box *box = box_find_live(json_text_at(message, "box", ""));
    uint16_t port = (uint16_t)json_integer_at(message, "port");
    struct host_name host;
    AUTO_LOADED struct policy *policy = box ? policy_load(box->door.grants.policy, e) : NULL;
    json_t *terms =
        policy && host_parse(slice_str(json_text_at(message, "host", "")), &host, e) == 0
            ? asked_terms(policy, &host, port)
            : NULL;
    if (terms)
        return approval_begin(box, "host", host_format(&host, port).text, terms, &effect, owner, e);
    err_set(e, &ERR_CONFLICT, "the box can no longer ask for it");
    return NULL;
}

static void hear_question(const json_t *message)
{
    struct call *call = mem_zalloc(sizeof *call);
    call->number = json_integer_at(message, "call");
    call->generation = gate_generation();
    LIST_INSERT_HEAD(&calls, call, link);
    task_init(&call->task, call_step, call);
    bell_listen(&gate_changed, &call->gate_listener, &call->task);
    struct err e;
    call->approval = ask(message, &call->task, &e);
    if (!call->approval) {
        tell_gate(call->number, &e);
        call_free(call);
    }
}

void approvals_hear_gate(const json_t *message)
{
    if (slice_equals(slice_str(json_text_at(message, "op", "")), "ask.host")) {
        hear_question(message);
        return;
    }
    struct call *call = LIST_FIRST(&calls);
    while (call && (call->number != json_integer_at(message, "call") ||
                    call->generation != gate_generation()))
        call = LIST_NEXT(call, link);
    if (call)
        call_free(call);
}
