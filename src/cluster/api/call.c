#include "cluster/api/call.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "cluster/api/plugin.h"
#include "cluster/api/transport.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_UNDER_WAY = 16,
    MAX_BODY = 1024 * 1024,
    MAX_REPLY = 32 * 1024 * 1024,
    TRY_MS = 15 * 1000,
    FIRST_WAIT_MS = 100,
    LONGEST_WAIT_MS = 2000,
    /* A token may be rejected just before its file is replaced, and a server that has just started
     * forbids everything until it has read its roles. */
    MAX_DOUBTED_REFUSALS = 5,
};

struct request {
    struct call call; /* first, so that either pointer is the other */
    enum { REQUEST_QUEUED, REQUEST_UNDER_WAY, REQUEST_RESTING, REQUEST_OVER } state;
    struct task task, *owner;
    struct exchange exchange;
    char *path;
    struct buf body;
    int64_t deadline, rest_ends;
    unsigned failures, refusals;
    TAILQ_ENTRY(request) entry;
};

static TAILQ_HEAD(, request) queue = TAILQ_HEAD_INITIALIZER(queue);
static unsigned under_way;
static int64_t server_missed_at = INT64_MIN / 2;

static void serve_queue(void)
{
    for (struct request *r; under_way < MAX_UNDER_WAY && (r = TAILQ_FIRST(&queue));) {
        TAILQ_REMOVE(&queue, r, entry);
        r->state = REQUEST_UNDER_WAY;
        under_way++;
        exchange_start(&r->exchange, TRY_MS);
    }
}

static void enqueue(struct request *r)
{
    r->state = REQUEST_QUEUED;
    TAILQ_INSERT_TAIL(&queue, r, entry);
    task_wake_in(&r->task, (int64_t)max_u64(1, (uint64_t)(r->deadline - clock_steady_ms())));
    serve_queue();
}

static void withdraw(struct request *r)
{
    if (r->state == REQUEST_QUEUED)
        TAILQ_REMOVE(&queue, r, entry);
    under_way -= r->state == REQUEST_UNDER_WAY;
    r->state = REQUEST_OVER;
    exchange_drop(&r->exchange);
    serve_queue();
}

static void finish(struct request *r, int outcome)
{
    withdraw(r);
    r->call.outcome = outcome;
    task_wake(r->owner);
}

/* Admission says these while its own view of a namespace is catching up. */
static bool is_early(const char *cause)
{
    return strstr(cause, "not yet ready to handle request") ||
           strstr(cause, "status unknown for quota") ||
           strstr(cause, "error looking up service account");
}

static bool may_pass(struct request *r)
{
    const struct exchange *x = &r->exchange;
    if (x->received.overflowed || x->code == CURLE_PEER_FAILED_VERIFICATION ||
        x->code == CURLE_SSL_CERTPROBLEM || x->code == CURLE_SSL_CACERT_BADFILE)
        return false;
    if (x->code != CURLE_OK || x->status >= 500) {
        server_missed_at = clock_steady_ms();
        return true;
    }
    bool has_just_returned = clock_steady_ms() - server_missed_at < SECONDS(10);
    if (x->status == 401 ||
        (x->status == 403 && (has_just_returned || is_early(r->call.failure.cause))))
        return r->refusals++ < (plugin_is_running() ? 4 : 1) * (unsigned)MAX_DOUBTED_REFUSALS;
    /* Two pods at once can collide on their namespace's quota. */
    return x->status == 429 || x->status == 408 ||
           (x->status == 409 && strcmp(json_text_at(r->call.reply, "reason", ""), "Conflict") == 0);
}

static void hear_answer(struct request *r)
{
    const struct exchange *x = &r->exchange;
    struct call *call = &r->call;
    struct err unreadable;
    json_decref(call->reply);
    call->reply = json_parse(buf_slice(&x->received), &unreadable);
    call->status = x->code == CURLE_OK ? x->status : 0;
    call->retry_after = x->retry_after;
    if (call->status / 100 == 2) {
        if (!call->reply)
            err_set(&call->failure, &ERR_CLUSTER, "the API server's answer is not JSON: %s",
                    unreadable.cause);
        finish(r, call->reply ? 1 : -1);
        return;
    }
    exchange_explain(x, &call->failure);
    int64_t wait = x->retry_after + backoff_ms(++r->failures, FIRST_WAIT_MS, LONGEST_WAIT_MS);
    r->rest_ends = clock_steady_ms() + wait;
    if (!may_pass(r) || r->rest_ends >= r->deadline) {
        finish(r, -1);
        return;
    }
    withdraw(r);
    r->state = REQUEST_RESTING;
    task_wake_in(&r->task, wait);
}

static void request_step(void *context)
{
    struct request *r = context;
    int64_t now = clock_steady_ms();
    if (r->state == REQUEST_OVER)
        return;
    if (r->state == REQUEST_UNDER_WAY && r->exchange.ended) {
        hear_answer(r);
    } else if (now >= r->deadline) {
        if (!r->call.failure.kind)
            err_set(&r->call.failure, &ERR_CLUSTER, "the API server at %s did not answer in time",
                    transport_server());
        finish(r, -1);
    } else if (r->state != REQUEST_RESTING) {
        task_wake_in(&r->task, r->deadline - now);
    } else if (now < r->rest_ends) {
        task_wake_in(&r->task, r->rest_ends - now);
    } else {
        enqueue(r);
    }
}

struct call *call_start(const char *method, const char *path, const json_t *body, int64_t patience,
                        struct task *owner)
{
    struct request *r = mem_zalloc(sizeof *r);
    r->owner = owner;
    r->path = mem_strdup(path);
    r->body.max = MAX_BODY;
    r->deadline = clock_steady_ms() + (patience > 100 ? patience : 100);
    if (body)
        json_write(&r->body, body);
    r->exchange = (struct exchange){.method = method,
                                    .path = r->path,
                                    .body = body ? buf_str(&r->body) : NULL,
                                    .owner = &r->task,
                                    .received.max = MAX_REPLY};
    task_init(&r->task, request_step, r);
    if (r->body.overflowed) {
        err_set(&r->call.failure, &ERR_TOO_LARGE, "the pod's description is larger than 1 MiB");
        r->state = REQUEST_OVER;
        finish(r, -1);
    } else {
        enqueue(r);
    }
    return &r->call;
}

void call_release(struct call **call)
{
    struct request *r = (struct request *)*call;
    if (!r)
        return;
    withdraw(r);
    task_drop(&r->task);
    json_decref(r->call.reply);
    buf_free(&r->body);
    free(r->path);
    mem_drop(call);
}
