/* Dollars. A reservation is charged in full before the gate hears that it may go on, and what the
 * call did not cost is given back. So whatever dies in between, nothing is left uncharged. */
#include "daemon/core/budget/ledger.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/store/budget.h"
#include "daemon/store/store.h"

#include <stdlib.h>
#include <string.h>

struct reservation {
    TAILQ_ENTRY(reservation) link;
    enum { WAITING, CHARGED, FLUSHING, GRANTED } state;
    int64_t call, id; /* the gate's number for it, and the store's */
    uint64_t generation;
    struct box *box;
    struct chain chain;
    int64_t amount;
    json_t *subject; /* {host, provider?, model?} */
};

static TAILQ_HEAD(, reservation) reservations = TAILQ_HEAD_INITIALIZER(reservations);
static struct task task;
static struct listener gate_listener;
static struct flush *flush;

static int64_t amount_at(const json_t *object, const char *key)
{
    int64_t amount = json_integer_at(object, key);
    return amount < 0 ? 0 : (int64_t)min_u64((uint64_t)amount, CAP_MOST);
}

static json_t *subject_of(const json_t *message)
{
    static const char *const keys[] = {"host", "provider", "model"};
    json_t *subject = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const char *text = json_text_at(message, keys[i], NULL);
        if (text)
            json_object_set_new(subject, keys[i], json_lossy(slice_of(text, strnlen(text, 255))));
    }
    return subject;
}

/* `outcome` is the gate's word on it, or NULL if that never came. */
static void record_call(const struct box *box, const json_t *subject, const json_t *outcome,
                        int64_t cost)
{
    static const char *const counts[] = {"input_tokens",       "output_tokens", "cache_read_tokens",
                                         "cache_write_tokens", "status",        "duration_ms"};
    json_t *data = json_deep_copy(subject);
    json_object_set_new(data, "usd", cap_json(CAP_USD, cost));
    if (!json_object_get(subject, "provider")) {
        events_add(box, "api.charged", SOURCE_HOST, data);
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        json_object_set_new(data, counts[i], json_integer(amount_at(outcome, counts[i])));
    if (!json_integer_at(data, "status"))
        json_object_set_new(data, "status", json_null());
    json_object_set_new(data, "estimated",
                        json_boolean(!json_is_false(json_object_get(outcome, "estimated"))));
    events_add(box, "model.called", SOURCE_HOST, data);
}

static void answer(const struct reservation *r, const struct err *refusal)
{
    static struct ticket unheeded;
    json_t *message = refusal ? json_from_err(refusal) : json_object();
    json_object_update_new(
        message, json_pack("{s:s,s:I}", "op", "meter.answer", "call", (json_int_t)r->call));
    gate_send(message, -1, &unheeded, NULL);
}

static void set_aside(const struct reservation *r, int64_t amount)
{
    for (size_t i = 0; i < r->chain.count; i++)
        r->chain.items[i]->reserved += amount;
}

static void conclude(struct reservation *r, int64_t cost)
{
    if (r->state != WAITING) {
        set_aside(r, -r->amount);
        chain_charge(&r->chain, CAP_USD, cost - r->amount);
        store_delete_reservation(r->id);
    }
    TAILQ_REMOVE(&reservations, r, link);
    chain_free(&r->chain);
    box_drop(&r->box);
    json_decref(r->subject);
    free(r);
}

/* Charges it, refuses it, or leaves it until others have settled. */
static void consider(struct reservation *r)
{
    static int64_t last_id;
    bool fits = true;
    for (size_t i = 0; r->amount && i < r->chain.count; i++) {
        const struct account *account = r->chain.items[i];
        if (account_left(account, CAP_USD) >= r->amount)
            continue;
        fits = false;
        if (account->used[CAP_USD] - account->reserved + r->amount <= account->limit[CAP_USD])
            continue;
        struct err e;
        account_refuse(account, CAP_USD, r->amount, &e);
        tabs_note_refusal(r->box, account, CAP_USD, &e);
        answer(r, &e);
        conclude(r, 0);
        return;
    }
    if (!fits)
        return;
    r->state = CHARGED;
    r->id = ++last_id;
    set_aside(r, r->amount);
    chain_charge(&r->chain, CAP_USD, r->amount);
    AUTO_JSON json_t *record = json_pack("{s:s,s:I,s:O}", "box", r->box->id, "amount",
                                         (json_int_t)r->amount, "subject", r->subject);
    store_add_reservation(r->id, record);
}

static void answer_flushed(const struct err *failure)
{
    for (struct reservation *r = TAILQ_FIRST(&reservations), *next; r; r = next) {
        next = TAILQ_NEXT(r, link);
        if (r->state != FLUSHING)
            continue;
        r->state = GRANTED;
        answer(r, failure);
        if (failure)
            conclude(r, 0);
    }
}

/* One flush serves all that were charged while the one before it was under way. */
static void flush_charged(void)
{
    struct err e;
    int outcome = flush ? flush_outcome(flush, &e) : 1;
    if (outcome == 0)
        return;
    flush_release(&flush);
    answer_flushed(outcome < 0 ? &e : NULL);
    bool is_wanted = false;
    struct reservation *r;
    TAILQ_FOREACH (r, &reservations, link) {
        is_wanted |= r->state == CHARGED;
        r->state = r->state == CHARGED ? FLUSHING : r->state;
    }
    if (is_wanted && !(flush = store_flush(&task, &e)))
        answer_flushed(&e);
}

static void step(void *unused)
{
    (void)unused;
    for (struct reservation *r = TAILQ_FIRST(&reservations), *next; r; r = next) {
        next = TAILQ_NEXT(r, link);
        if (r->generation == gate_generation())
            continue;
        if (r->state == GRANTED)
            record_call(r->box, r->subject, NULL, r->amount);
        conclude(r, r->state == GRANTED ? r->amount : 0);
    }
    for (struct reservation *r = TAILQ_FIRST(&reservations), *next; r; r = next) {
        next = TAILQ_NEXT(r, link);
        if (r->state == WAITING)
            consider(r);
    }
    flush_charged();
}

void reservations_review(void)
{
    task_wake(&task);
}

void reservations_hear_reserve(const json_t *message)
{
    struct box *box = box_find_live(json_text_at(message, "box", ""));
    const struct reservation asked = {.call = json_integer_at(message, "call"),
                                      .generation = gate_generation(),
                                      .amount = amount_at(message, "amount")};
    if (!box) {
        struct err e;
        err_set(&e, &ERR_BOX_ENDED, "the box has ended");
        answer(&asked, &e);
        return;
    }
    struct reservation *r = mem_zalloc(sizeof *r);
    *r = asked;
    r->box = box_reference(box);
    r->chain = chain_of_box(box);
    r->subject = subject_of(message);
    TAILQ_INSERT_TAIL(&reservations, r, link);
    task_wake(&task);
}

void reservations_hear_settle(const json_t *message)
{
    int64_t call = json_integer_at(message, "call");
    bool was_sent = json_object_get(message, "amount");
    int64_t cost = amount_at(message, "amount");
    struct reservation *r = TAILQ_FIRST(&reservations);
    while (r && (r->call != call || r->generation != gate_generation()))
        r = TAILQ_NEXT(r, link);
    const struct box *box = r ? r->box : box_find_live(json_text_at(message, "box", ""));
    AUTO_JSON json_t *subject = subject_of(message);
    if (box && was_sent)
        record_call(box, subject, message, cost);
    if (r) {
        conclude(r, cost);
        task_wake(&task);
    } else if (box) {
        AUTO_CHAIN struct chain chain = chain_of_box(box);
        chain_charge(&chain, CAP_USD, cost);
    }
}

void reservations_start(void)
{
    task_init(&task, step, NULL);
    bell_listen(&gate_changed, &gate_listener, &task);
    for (;;) {
        AUTO_JSON json_t *record = store_take_reservation();
        if (!record)
            return;
        AUTO_BOX struct box *box = box_find_by_id(json_text_at(record, "box", ""));
        if (box)
            record_call(box, json_object_get(record, "subject"), NULL, amount_at(record, "amount"));
    }
}
