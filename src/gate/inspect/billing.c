/* An exchange's request on its way past the budget. */
#include "gate/inspect/state.h"

#include "base/mem.h"

#include <stdio.h>

/* In a shape that the SDKs of both providers read. */
static void refuse(struct exchange *x, const struct err *why)
{
    bool is_unbounded = why->kind == &ERR_INVALID;
    const char *code = is_unbounded ? "budget_unbounded" : why->kind->code;
    AUTO_FREE char *message = mem_format("hutch: %s%s. %s", is_unbounded ? "under a budget, " : "",
                                         why->cause, why->remedy);
    AUTO_JSON json_t *body = json_pack(
        "{s:s,s:{s:s,s:s,s:o,s:o}}", "type", "error", "error", "type", code, "code", code,
        "message", json_lossy(slice_str(message)), "remedy", json_lossy(slice_str(why->remedy)));
    struct answer *answer = &x->answer;
    buf_free(&answer->body);
    *answer =
        (struct answer){.status = why->kind->http_status, .kind = "denied", .body.max = KIB(16)};
    json_write(&answer->body, body);
    buf_append(&answer->body, "\n", 1);
    snprintf(answer->length, sizeof answer->length, "%zu", answer->body.len);
    x->is_final = why->kind != &ERR_LIMIT;
}

bool exchange_open_bill(struct exchange *x, struct message *request)
{
    struct err e;
    if (bill_open(x->conn, request, &x->bill, &e) == 0)
        return true;
    refuse(x, &e);
    return false;
}

bool exchange_is_held(const struct exchange *x)
{
    return x->bill && bill_holds_request(x->bill);
}

struct buf *exchange_held_body(const struct exchange *x)
{
    return x->bill ? bill_body(x->bill) : NULL;
}

void exchange_hold_content(struct exchange *x, struct slice content)
{
    bill_add_to_body(x->bill, content);
}

int exchange_await_budget(struct exchange *x, bool body_is_whole)
{
    struct err e;
    int outcome = bill_await(x->bill, body_is_whole, &e);
    if (outcome < 0)
        refuse(x, &e);
    return outcome;
}

void exchange_note_sent(struct exchange *x)
{
    if (x->bill)
        bill_note_sent(x->bill);
}
