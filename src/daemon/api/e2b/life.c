/* The control plane's routes for one sandbox. */
#include "daemon/api/e2b/sandbox.h"

#include "base/clock.h"

static int show(struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *access = sandbox_hand_out(x, x->box, e);
    if (!access)
        return -1;
    json_t *sandbox = sandbox_describe(x->box), *network = e2b_describe_network(x->box);
    json_object_set_new(
        network, "allowPublicTraffic",
        json_boolean(sandbox_can_be_public(x) && !sandbox_label(x->box, SANDBOX_PRIVATE)));
    json_object_update(sandbox, access);
    json_object_update_new(
        sandbox, json_pack("{s:b,s:o,s:{s:s,s:b}}", "allowInternetAccess",
                           json_array_size(json_object_get(network, "allowOut")) > 0, "network",
                           network, "lifecycle", "onTimeout",
                           box_has_setting(x->box, "pause_at_expiry") ? "pause" : "kill",
                           "autoResume", sandbox_label(x->box, SANDBOX_AUTO_RESUME) != NULL));
    return exchange_reply(x, 200, sandbox);
}

static int conclude(struct exchange *x, struct call_request request, struct err *e)
{
    int outcome = job_ask(x, request, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

static int kill_sandbox(struct exchange *x, struct err *e)
{
    if (exchange_begins(x) && sandbox_check(x->box, e) < 0)
        return -1;
    return conclude(x, (struct call_request){"DELETE", .path = E2B_BOX}, e);
}

static int set_timeout(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "timeout", e);
    uint64_t timeout = 0;
    fields_uint(&f, "timeout", 0, E2B_LONGEST_TIMEOUT, &timeout);
    if (!fields_get(&f, "timeout"))
        fields_refuse(&f, "timeout", "given");
    bool begins = exchange_begins(x);
    if (fields_finish(&f) < 0 || (begins && sandbox_check(x->box, e) < 0))
        return -1;
    if (begins && sandbox_is_paused(x->box)) {
        err_set(e, &ERR_NO_BOX, "sandbox %s is paused", x->box->id);
        return err_remedy(e, "Connect to it with the timeout that it is to have.");
    }
    return conclude(x, sandbox_renewal(x->box->id, timeout ? SECONDS(timeout) : 1), e);
}

static int pause_sandbox(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        struct fields f = fields_of(x->json, "", "memory requireHealthyGuest", e);
        e2b_refuse_flag(&f, "memory", false, "Take a snapshot of its files, and kill it.");
        e2b_refuse_flag(&f, "requireHealthyGuest", true, "Leave out `strict`.");
        if (fields_finish(&f) < 0 || sandbox_check(x->box, e) < 0)
            return -1;
        if (sandbox_is_paused(x->box))
            return err_set(e, &ERR_CONFLICT, "sandbox %s is paused already", x->box->id);
    }
    return conclude(x, (struct call_request){"POST", .path = E2B_BOX "/pause"}, e);
}

/* Keeps {timeout, is_given, was_paused}. */
static int begin_connection(struct exchange *x, struct job *job, struct err *e)
{
    struct fields f = fields_of(x->json, "", "timeout memory memoryMB cpuCount", e);
    uint64_t timeout = 0;
    fields_uint(&f, "timeout", 1, E2B_LONGEST_TIMEOUT, &timeout);
    e2b_refuse_flag(&f, "memory", false, "Start a new sandbox from a snapshot of its files.");
    e2b_refuse_option(&f, "memoryMB", "Start a new sandbox from a snapshot of its files.");
    e2b_refuse_option(&f, "cpuCount", "Start a new sandbox from a snapshot of its files.");
    if (fields_finish(&f) < 0 || sandbox_check(x->box, e) < 0)
        return -1;
    bool is_given = fields_get(&f, "timeout");
    int64_t ms = is_given ? SECONDS(timeout) : sandbox_usual_ttl(x->box);
    job->kept = json_pack("{s:I,s:b,s:b}", "timeout", (json_int_t)ms, "is_given", is_given,
                          "was_paused", sandbox_is_paused(x->box));
    /* It only ever lengthens the life of one that runs. */
    if (!sandbox_is_paused(x->box) && clock_wall_ms() + ms <= x->box->expires_at)
        job->stage++;
    return 0;
}

/* It is renewed first, so that a timeout that is refused leaves it paused. The resume then counts
 * that time from its own moment. */
static int connect_to_sandbox(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    if (exchange_begins(x) && begin_connection(x, job, e) < 0)
        return -1;
    bool was_paused = json_is_true(json_object_get(job->kept, "was_paused"));
    int outcome =
        job->stage == 0
            ? job_ask(x, sandbox_renewal(x->box->id, json_integer_at(job->kept, "timeout")), e)
            : 1;
    if (outcome < 0 && e->kind == &ERR_FORBIDDEN &&
        json_is_false(json_object_get(job->kept, "is_given")))
        outcome = 1;
    if (outcome > 0 && was_paused)
        outcome = job_ask(x, (struct call_request){"POST", .path = E2B_BOX "/resume"}, e);
    if (outcome <= 0)
        return outcome;
    json_t *sandbox = sandbox_hand_out(x, x->box, e);
    return sandbox ? exchange_reply(x, was_paused ? 201 : 200, sandbox) : -1;
}

#define SANDBOX "/sandboxes/{id}"
#define FILTERS "metadata state template startedAfter order limit nextToken"

const struct route E2B_LIFE_ROUTES[] = {
    {"POST", "/sandboxes", e2b_create, .body = BODY_JSON, .for_keys = true},
    {"POST", "/v2/sandboxes", e2b_create, .body = BODY_JSON, .for_keys = true},
    {"GET", "/v2/sandboxes", e2b_list, FILTERS, .for_keys = true},
    {"GET", SANDBOX, show, .for_keys = true},
    {"DELETE", SANDBOX, kill_sandbox, .for_keys = true},
    {"POST", SANDBOX "/connect", connect_to_sandbox, .body = BODY_JSON, .for_keys = true},
    {"POST", "/v2" SANDBOX "/connect", connect_to_sandbox, .body = BODY_JSON, .for_keys = true},
    {"POST", SANDBOX "/timeout", set_timeout, .body = BODY_JSON, .for_keys = true},
    {"POST", SANDBOX "/pause", pause_sandbox, .body = BODY_JSON, .for_keys = true},
    {"PUT", SANDBOX "/network", e2b_update_network, .body = BODY_JSON, .for_keys = true},
    {0},
};
