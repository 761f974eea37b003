/* What the gate is told of budgets, and what it says of them. */
#include "daemon/core/budget/budget.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/budget/ledger.h"
#include "daemon/store/budget.h"
#include "policy/decide.h"
#include "json/list.h"

#include <string.h>

static const int64_t KEEP_ACCOUNTS = DAYS(90);

void budget_start(void)
{
    store_forget_budgets(clock_wall_ms() - KEEP_ACCOUNTS);
    tabs_start();
    reservations_start();
}

json_t *budget_unmetered(const struct box *box)
{
    struct policy *policy = policy_load(box->door.grants.policy, &(struct err){0});
    json_t *rules = policy ? policy_unmetered(policy) : json_array();
    policy_free(policy);
    return rules;
}

static void warn_of_unmetered(struct box *box)
{
    AUTO_JSON json_t *rules = budget_unmetered(box);
    if (!json_array_size(rules))
        return;
    AUTO_BUF struct buf names = {.max = KIB(2)};
    list_summarise(&names, rules);
    AUTO_FREE char *text = mem_format(
        "the dollar budget does not count what is spent at these, which are not metered: %s",
        buf_str(&names));
    box_warn(box, text);
    box_save(box);
}

json_t *budget_for_gate(struct box *box)
{
    AUTO_CHAIN struct chain chain = chain_of_box(box);
    bool caps_dollars = chain_tightest(&chain, CAP_USD);
    if (caps_dollars)
        warn_of_unmetered(box);
    json_t *net = json_array();
    for (size_t i = 0; i < chain.count; i++) {
        const struct account *account = chain.items[i];
        if (account->limit[CAP_NET] != CAP_NONE)
            json_array_append_new(net, json_pack("{s:s,s:I,s:I}", "key", account->key, "limit",
                                                 (json_int_t)account->limit[CAP_NET], "used",
                                                 (json_int_t)account->used[CAP_NET]));
    }
    return json_pack("{s:b,s:o}", "dollars", caps_dollars, "net", net);
}

void budget_count_bytes(const struct box *box, int64_t bytes)
{
    AUTO_CHAIN struct chain chain = chain_of_box(box);
    chain_charge(&chain, CAP_NET, bytes);
}

static void hear_spent(const json_t *message)
{
    const struct box *box = box_find_live(json_text_at(message, "box", ""));
    if (!box)
        return;
    AUTO_CHAIN struct chain chain = chain_of_box(box);
    for (size_t i = 0; i < chain.count; i++) {
        const struct account *account = chain.items[i];
        if (strcmp(account->key, json_text_at(message, "key", "")) != 0 ||
            account->limit[CAP_NET] == CAP_NONE)
            continue;
        struct err e;
        account_refuse(account, CAP_NET, 1, &e);
        tabs_note_refusal(box, account, CAP_NET, &e);
    }
}

void budget_hear_gate(const json_t *message)
{
    const char *op = json_text_at(message, "op", "");
    if (strcmp(op, "meter.reserve") == 0)
        reservations_hear_reserve(message);
    else if (strcmp(op, "meter.settle") == 0)
        reservations_hear_settle(message);
    else if (strcmp(op, "meter.spent") == 0)
        hear_spent(message);
}
