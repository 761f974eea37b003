#include "gate/spending/bill.h"

#include "base/clock.h"
#include "base/mem.h"
#include "gate/inspect/vet.h"
#include "gate/link.h"
#include "policy/budget/bound.h"

#include <stdlib.h>

enum { MOST_HELD_MIB = 128 }; /* of one box's request bodies */
/* Unread by the daemon. Reports of denials stop short of this, so they alone refuse no call. */
enum { MOST_BACKLOG_MIB = 5 };
/* Reading a body holds up every box, for about 20 ms a MiB. */
enum { READ_BURST_MIB = 128, READ_MIB_PER_SECOND = 4 };
enum { RECOUNT_EVERY = 4096 }; /* bytes of a body, which may come in chunks of one */

struct bill {
    LIST_ENTRY(bill) link;
    struct conn *conn;
    int64_t call;
    enum { GATHERING, ASKED, REFUSED, CLEARED, SENT, SETTLED } state;
    bool is_bounded, is_known; /* the second: to the daemon */
    enum endpoint endpoint;    /* unknown for a price per request */
    struct buf body;
    struct call_bound bound;
    struct err refusal;
    int status;
    int64_t sent_at;
    struct model_usage usage;
};

static LIST_HEAD(, bill) bills;

static int refuse_unbounded(const struct message *request, bool upgrades, struct err *e)
{
    struct slice path = target_path(request->target);
    err_set(e, &ERR_INVALID, "the cost of %s%.*s %.*s has no known bound",
            upgrades ? "a WebSocket at " : "", (int)request->method.len, request->method.ptr,
            (int)min_u64(path.len, 200), path.ptr);
    return err_remedy(e, "Use Messages, Chat Completions, Responses or Embeddings, over HTTP.");
}

/* The server must read the body as we do, and find no parameter elsewhere. */
static int settle_reading(struct message *request, struct err *e)
{
    struct slice query = target_query(request->target);
    for (struct slice name, value; query_next(&query, &name, &value);) {
        if (!slice_equals(name, "beta") && !slice_equals(name, "api-version")) {
            err_set(e, &ERR_INVALID, "a query could change what this request costs");
            return err_remedy(e, "Put its parameters in the body.");
        }
    }
    if (message_has(request, "content-encoding")) {
        err_set(e, &ERR_INVALID, "the size of a compressed request is not known");
        return err_remedy(e, "Send it without Content-Encoding.");
    }
    message_set(request, slice_str("Content-Type"), slice_str("application/json"));
    message_remove(request, "expect");
    return 0;
}

int bill_open(struct conn *conn, struct message *request, struct bill **out, struct err *e)
{
    static int64_t last_call;
    const struct tariff *tariff = &conn->route.tariff;
    bool is_bounded = conn->route.bounds_spending, upgrades = message_has(request, "upgrade");
    bool is_flat = tariff->kind == TARIFF_PER_REQUEST;
    if (tariff->kind == TARIFF_NONE)
        return 0;
    enum endpoint endpoint =
        is_flat ? ENDPOINT_UNKNOWN
                : bound_endpoint(tariff, request->method, target_path(request->target));
    if (is_bounded && (upgrades || (!is_flat && endpoint == ENDPOINT_UNKNOWN)))
        return refuse_unbounded(request, upgrades, e);
    if (!is_flat && endpoint <= ENDPOINT_FREE)
        return 0;
    if (is_bounded && !is_flat && settle_reading(request, e) < 0)
        return -1;
    struct bill *bill = *out = mem_zalloc(sizeof *bill);
    bill->conn = conn;
    bill->call = ++last_call;
    bill->state = is_bounded ? GATHERING : CLEARED;
    bill->is_bounded = is_bounded;
    bill->endpoint = endpoint;
    bill->body.max = BOUND_MAX_BODY;
    bill->bound.cost = tariff->per_request;
    LIST_INSERT_HEAD(&bills, bill, link);
    return 0;
}

bool bill_holds_request(const struct bill *bill)
{
    return bill->state < CLEARED;
}

static bool is_for_a_model(const struct bill *bill)
{
    return bill->endpoint != ENDPOINT_UNKNOWN;
}

struct buf *bill_body(struct bill *bill)
{
    return bill->is_bounded && is_for_a_model(bill) ? &bill->body : NULL;
}

void bill_add_to_body(struct bill *bill, struct slice content)
{
    if (bill->state != GATHERING)
        return;
    size_t held = content.len;
    if (bill->body.len % RECOUNT_EVERY + content.len >= RECOUNT_EVERY)
        for (const struct bill *other = LIST_FIRST(&bills); other; other = LIST_NEXT(other, link))
            held += other->conn->box == bill->conn->box ? other->body.len : 0;
    if (held > MIB(MOST_HELD_MIB)) {
        err_set(&bill->refusal, &ERR_LIMIT, "this box has %d MiB of requests waiting already",
                MOST_HELD_MIB);
        err_remedy(&bill->refusal, "Make fewer at once.");
    } else if (!buf_append(&bill->body, content.ptr, content.len)) {
        err_set(&bill->refusal, &ERR_TOO_LARGE, "a request to a model can be at most %d MiB",
                BOUND_MAX_BODY >> 20);
        err_remedy(&bill->refusal, "Send less at once.");
    } else {
        return;
    }
    bill->state = REFUSED;
    buf_free(&bill->body);
}

static json_t *message_about(const struct bill *bill, const char *op)
{
    const char *provider = bill->endpoint == ENDPOINT_MESSAGES ? "anthropic" : "openai";
    const char *model = *bill->bound.model ? bill->bound.model : bill->usage.model;
    return json_pack("{s:s,s:s,s:I,s:s,s:s*,s:s*}", "op", op, "box", bill->conn->box->id, "call",
                     (json_int_t)bill->call, "host", bill->conn->host.text, "provider",
                     is_for_a_model(bill) ? provider : NULL, "model",
                     is_for_a_model(bill) ? model : NULL);
}

static int take_share_of_reading(struct box *box, size_t size, struct err *e)
{
    int64_t now = clock_steady_ms();
    int64_t until = (box->bodies_read_until > now ? box->bodies_read_until : now) +
                    (int64_t)(size * 1000 / MIB(READ_MIB_PER_SECOND));
    if (until - now <= READ_BURST_MIB * 1000 / READ_MIB_PER_SECOND) {
        box->bodies_read_until = until;
        return 0;
    }
    err_set(e, &ERR_LIMIT, "this box sends models more than %d MiB a second", READ_MIB_PER_SECOND);
    return err_remedy(e, "Try again shortly.");
}

static void ask(struct bill *bill)
{
    if (link_backlog() >= MIB(MOST_BACKLOG_MIB)) {
        err_set(&bill->refusal, &ERR_LIMIT, "the daemon, which keeps the budget, is behind");
        err_remedy(&bill->refusal, "Try again shortly.");
        bill->state = REFUSED;
        return;
    }
    if (is_for_a_model(bill) &&
        (take_share_of_reading(bill->conn->box, bill->body.len, &bill->refusal) < 0 ||
         bound_call(policy_revision(bill->conn->box->policy), bill->endpoint,
                    buf_slice(&bill->body), &bill->bound, &bill->refusal) < 0)) {
        bill->state = REFUSED;
        return;
    }
    json_t *message = message_about(bill, "meter.reserve");
    json_object_set_new(message, "amount", json_integer(bill->bound.cost));
    link_send(message);
    bill->state = ASKED;
    bill->is_known = true;
}

int bill_await(struct bill *bill, bool body_is_whole, struct err *e)
{
    if (bill->state == GATHERING && (body_is_whole || !is_for_a_model(bill)))
        ask(bill);
    if (bill->state != REFUSED)
        return bill->state >= CLEARED;
    *e = bill->refusal;
    buf_free(&bill->body);
    return -1;
}

void bill_hear_answer(const json_t *order)
{
    struct bill *bill = LIST_FIRST(&bills);
    while (bill && bill->call != json_integer_at(order, "call"))
        bill = LIST_NEXT(bill, link);
    if (!bill || bill->state != ASKED)
        return;
    bill->is_known = !json_object_get(order, "error");
    bill->state = bill->is_known ? CLEARED : REFUSED;
    if (!bill->is_known)
        json_to_err(order, &bill->refusal);
    task_wake(&bill->conn->task);
}

/* The server has turned the request down. After a timeout, or a proxy's error, it may not have. */
static bool is_free(int status)
{
    return (status >= 300 && status <= 500 && status != 408 && status != 499) || status == 503 ||
           status == 529;
}

static void add_usage(struct bill *bill, json_t *message)
{
    struct model_tokens used;
    bool is_whole = model_usage_tokens(&bill->usage, bill->endpoint != ENDPOINT_EMBEDDINGS, &used);
    const struct policy *policy = bill->conn->box->policy;
    bool has_price =
        bill->is_bounded ||
        (policy && prices_of_model(policy_revision(policy), bill->usage.model, &bill->bound.price));
    int64_t cost = has_price ? prices_cost(&bill->bound.price, &used) : 0;
    bool is_exact = is_free(bill->status) || (is_whole && has_price);
    json_object_update_new(
        message,
        json_pack("{s:I,s:b,s:i,s:I,s:I,s:I,s:I,s:I}", "amount",
                  (json_int_t)(is_exact || cost > bill->bound.cost ? cost : bill->bound.cost),
                  "estimated", !is_exact, "status", bill->status, "duration_ms",
                  (json_int_t)(clock_steady_ms() - bill->sent_at), "input_tokens",
                  (json_int_t)used.input, "output_tokens", (json_int_t)used.output,
                  "cache_read_tokens", (json_int_t)used.cache_read, "cache_write_tokens",
                  (json_int_t)used.cache_write + (json_int_t)used.cache_write_long));
}

static void settle(struct bill *bill)
{
    if (bill->state == SETTLED || (bill->state != SENT && !bill->is_known))
        return;
    json_t *message = message_about(bill, "meter.settle");
    if (bill->state == SENT && is_for_a_model(bill))
        add_usage(bill, message);
    else if (bill->state == SENT)
        json_object_set_new(message, "amount", json_integer(bill->bound.cost));
    link_send(message);
    bill->state = SETTLED;
}

void bill_note_sent(struct bill *bill)
{
    if (bill->state != CLEARED)
        return;
    bill->state = SENT;
    bill->sent_at = clock_steady_ms();
    if (!is_for_a_model(bill))
        settle(bill);
}

struct model_usage *bill_note_status(struct bill *bill, int status)
{
    bill_note_sent(bill);
    bill->status = status;
    if (is_free(status))
        settle(bill);
    return bill->state == SENT ? &bill->usage : NULL;
}

void bill_follow_usage(struct bill *bill)
{
    if (bill->usage.is_over)
        settle(bill);
}

void bill_close(struct bill *bill)
{
    if (!bill)
        return;
    settle(bill);
    LIST_REMOVE(bill, link);
    buf_free(&bill->body);
    free(bill);
}
