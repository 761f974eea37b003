/* Each live box has a tab: its chain, and its place on the clock. Time is added up over boxes, and
 * runs for one unless it is paused. */
#include "daemon/core/budget/budget.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/broker/broker.h"
#include "daemon/core/budget/ledger.h"
#include "daemon/core/events.h"

#include <stdlib.h>

/* How much of a capped box's time a reboot can hide. */
static const int64_t COUNT_EVERY = SECONDS(10);

struct tab {
    LIST_ENTRY(tab) link;
    struct box *box;
    struct chain chain;
    struct task task;
    struct listener listener;
    bool is_running;
    bool has_told[CAP_COUNT]; /* of exhaustion, since its caps last changed */
    uint64_t door_version;    /* that has its caps */
};

static LIST_HEAD(, tab) tabs;
static struct task timekeeper;

static bool is_timed(const struct tab *tab)
{
    return chain_tightest(&tab->chain, CAP_TIME);
}

static void count_time(struct tab *tab)
{
    struct account *own = tab->chain.items[0];
    if (!tab->is_running)
        return;
    int64_t now = clock_wall_ms(), passed = now - own->counted_until;
    own->counted_until = now;
    chain_charge(&tab->chain, CAP_TIME, passed > 0 ? passed : 0);
}

void tabs_count_time(void)
{
    struct tab *tab;
    LIST_FOREACH (tab, &tabs, link)
        count_time(tab);
}

/* An adopted box still has the time that the last daemon had counted until. */
static void set_running(struct tab *tab, bool is_running)
{
    struct account *own = tab->chain.items[0];
    if (is_running == tab->is_running && is_running == (own->counted_until != 0))
        return;
    count_time(tab);
    for (size_t i = 0; i < tab->chain.count; i++)
        tab->chain.items[i]->runners += is_running - tab->is_running;
    tab->is_running = is_running;
    if (!is_running || !own->counted_until)
        own->counted_until = is_running ? clock_wall_ms() : 0;
    account_save(own);
    if (is_timed(tab))
        task_wake(&timekeeper);
}

static void tab_step(void *context)
{
    struct tab *tab = context;
    const struct box *box = tab->box;
    if (box->phase != BOX_ADOPTING && !broker_client_of(box->settings))
        set_running(tab, box->phase >= BOX_STARTING_MAIN && box->phase <= BOX_RUNNING &&
                             box->machine && box->machine->state == MACHINE_RUNNING &&
                             !box->machine->rest);
}

/* One that is paused, as for inspection, spends nothing, and is left alone until it runs. */
static void end_if_spent(struct tab *tab)
{
    struct box *box = tab->box;
    const struct account *tightest = chain_tightest(&tab->chain, CAP_TIME);
    if (box->reason || account_left(tightest, CAP_TIME) > 0 || (box->created && !tab->is_running))
        return;
    struct err e;
    account_refuse(tightest, CAP_TIME, 0, &e);
    tabs_note_refusal(box, tightest, CAP_TIME, &e);
    if (box->created)
        box_end(box, REASON_BUDGET, e.cause);
    else
        box_fail_start(box, &e);
}

static void keep_time(void *unused)
{
    (void)unused;
    struct tab *tab;
    LIST_FOREACH (tab, &tabs, link)
        if (is_timed(tab))
            count_time(tab);
    int64_t wait = -1;
    LIST_FOREACH (tab, &tabs, link) {
        if (is_timed(tab))
            end_if_spent(tab);
        for (size_t i = 0; tab->is_running && !tab->box->reason && i < tab->chain.count; i++) {
            const struct account *account = tab->chain.items[i];
            if (account->limit[CAP_TIME] == CAP_NONE)
                continue;
            int64_t share = account_left(account, CAP_TIME) / account->runners + 1;
            wait = (int64_t)min_u64(min_u64((uint64_t)wait, COUNT_EVERY), (uint64_t)share);
        }
    }
    task_wake_in(&timekeeper, wait);
}

void tabs_start(void)
{
    task_init(&timekeeper, keep_time, NULL);
}

void budget_open(struct box *box)
{
    if (box->tab)
        return;
    struct tab *tab = box->tab = mem_zalloc(sizeof *tab);
    tab->box = box;
    tab->chain = chain_of_box(box);
    account_save(tab->chain.items[0]);
    LIST_INSERT_HEAD(&tabs, tab, link);
    task_init(&tab->task, tab_step, tab);
    bell_listen(&box->changed, &tab->listener, &tab->task);
    task_wake(&tab->task);
    if (is_timed(tab))
        task_wake(&timekeeper);
}

void budget_close(struct box *box)
{
    struct tab *tab = box->tab;
    if (!tab)
        return;
    set_running(tab, false);
    listener_drop(&tab->listener);
    task_drop(&tab->task);
    chain_free(&tab->chain);
    LIST_REMOVE(tab, link);
    mem_drop(&box->tab);
}

void tabs_follow(const struct account *account)
{
    struct tab *tab;
    LIST_FOREACH (tab, &tabs, link) {
        if (!chain_has(&tab->chain, account))
            continue;
        for (enum cap cap = 0; cap < CAP_COUNT; cap++)
            tab->has_told[cap] = false;
        if (tab->box->door.version && tab->box->door.state == DOOR_OPEN)
            tab->door_version = door_publish(&tab->box->door);
    }
    task_wake(&timekeeper);
    reservations_review();
}

int budget_await_gate(int64_t since, struct err *e)
{
    int outcome = 1;
    for (const struct tab *tab = LIST_FIRST(&tabs); tab && outcome > 0; tab = LIST_NEXT(tab, link))
        outcome = door_await(&tab->box->door, tab->door_version, since, e);
    if (outcome < 0)
        err_set(e, e->kind, "the budget is changed, but may not be in force: %s", e->cause);
    return outcome;
}

static void note_refusal(const struct box *box, const struct account *account, enum cap cap,
                         const struct err *why)
{
    struct tab *tab = box->tab;
    if (!tab)
        return;
    struct account *own = tab->chain.items[0];
    AUTO_FREE char *message = mem_format("budget: %s. %s", why->cause, why->remedy);
    json_decref(own->refusal);
    own->refusal = json_pack("{s:o,s:I,s:I}", "message", json_lossy(slice_str(message)), "run",
                             (json_int_t)box->runs, "last_process", (json_int_t)box->last_process);
    account_save(own);
    if (!tab->has_told[cap])
        events_add(box, "budget.exhausted", SOURCE_HOST,
                   json_pack("{s:s,s:s,s:s,s:o}", "cap", CAP_NAMES[cap], "scope", account->scope,
                             "name", account->name, "limit", cap_json(cap, account->limit[cap])));
    tab->has_told[cap] = true;
}

void tabs_note_refusal(const struct box *box, const struct account *account, enum cap cap,
                       const struct err *why)
{
    const char *client = broker_client_of(box->settings);
    note_refusal(box, account, cap, why);
    const struct box *served = client ? box_find_live(client) : NULL;
    if (served)
        note_refusal(served, account, cap, why);
}

/* By number, since a clock cannot order what happens within one of its ticks, and may be set. */
char *budget_refusal_since(const struct box *box, uint32_t run, uint32_t process)
{
    AUTO_ACCOUNT struct account *own = account_find_box(box->id);
    const json_t *refusal = own ? own->refusal : NULL;
    const char *message = json_text_at(refusal, "message", NULL);
    bool had_started = run == json_integer_at(refusal, "run") &&
                       process <= json_integer_at(refusal, "last_process");
    return message && had_started ? mem_strdup(message) : NULL;
}
