/* Showing caps, and changing them. */
#include "daemon/core/budget/budget.h"

#include "base/mem.h"
#include "daemon/core/budget/ledger.h"
#include "daemon/core/events.h"
#include "daemon/core/stops/stops.h"
#include "policy/ceiling.h"

#include <string.h>

static json_t *describe_cap(const struct account *account, enum cap cap)
{
    int64_t reserved = cap == CAP_USD ? account->reserved : 0;
    return json_pack("{s:o,s:o,s:o*,s:o}", "limit", cap_json(cap, account->limit[cap]), "used",
                     cap_json(cap, account->used[cap] - reserved), "reserved",
                     cap == CAP_USD ? cap_json(cap, reserved) : NULL, "left",
                     cap_json(cap, account_left(account, cap)));
}

static json_t *describe_tightest(const struct chain *chain)
{
    json_t *caps = json_object();
    for (enum cap cap = 0; cap < CAP_COUNT; cap++) {
        const struct account *tightest = chain_tightest(chain, cap);
        json_t *described = tightest ? describe_cap(tightest, cap) : NULL;
        if (!described)
            continue;
        json_object_set_new(described, "scope", json_string(tightest->scope));
        json_object_set_new(caps, CAP_NAMES[cap], described);
    }
    return caps;
}

json_t *budget_describe(const struct box *box)
{
    AUTO_CHAIN struct chain chain = chain_of_box(box);
    if (chain_tightest(&chain, CAP_TIME))
        tabs_count_time();
    AUTO_JSON json_t *caps = describe_tightest(&chain);
    return json_object_size(caps) ? json_incref(caps) : NULL;
}

/* Time is as it was last counted: counting it anew for each box of a list would be quadratic. */
json_t *budget_summarise(const struct box *box)
{
    AUTO_CHAIN struct chain chain = chain_of_box(box);
    const struct account *own = chain.items[0];
    return json_pack("{s:o,s:o}", "usd", cap_json(CAP_USD, own->used[CAP_USD] - own->reserved),
                     "caps", describe_tightest(&chain));
}

static bool has_caps(const struct account *account)
{
    bool found = false;
    for (enum cap cap = 0; cap < CAP_COUNT; cap++)
        found = found || account->limit[cap] != CAP_NONE;
    return found;
}

static json_t *describe_account(const struct account *account)
{
    json_t *described = json_pack("{s:s,s:s,s:s}", "scope", account->scope, "name", account->name,
                                  "principal", json_text_at(account->identity, "principal", ""));
    for (enum cap cap = 0; cap < CAP_COUNT; cap++)
        json_object_set_new(described, CAP_NAMES[cap], describe_cap(account, cap));
    return described;
}

/* The selected account comes first. A box that has been removed keeps its own, for its forks. */
static int select_chain(const struct caller *caller, const struct budget_selector *which,
                        struct chain *chain, struct box **box, struct err *e)
{
    const char *only = caller_scope(caller);
    if (strcmp(which->scope, "box") != 0) {
        const char *principal = which->principal ? which->principal : caller->principal;
        if (only && strcmp(only, principal) != 0) {
            err_set(e, &ERR_FORBIDDEN, "a key sees only the budgets of its own principal");
            err_remedy(e, "Leave the principal out.");
            return -1;
        }
        chain_add(chain, account_open(which->scope, principal, which->name));
        return 0;
    }
    *box = caller_find_box(caller, which->name, e);
    AUTO_ACCOUNT struct account *left = *box ? NULL : account_find_box(which->name);
    if (*box)
        *chain = chain_of_box(*box);
    else if (left && (!only || strcmp(only, json_text_at(left->identity, "principal", "")) == 0))
        *chain = chain_of_account(left);
    return chain->count ? 0 : -1;
}

json_t *budget_show(const struct caller *caller, const struct budget_selector *which, struct err *e)
{
    AUTO_CHAIN struct chain chain = {0};
    AUTO_BOX struct box *box = NULL;
    if (select_chain(caller, which, &chain, &box, e) < 0)
        return NULL;
    tabs_count_time();
    json_t *shown = describe_account(chain.items[0]), *within = json_array();
    for (size_t i = 1; i < chain.count; i++)
        if (has_caps(chain.items[i]))
            json_array_append_new(within, describe_account(chain.items[i]));
    json_object_set_new(shown, "within", within);
    json_object_set_new(shown, "unmetered",
                        box && chain_tightest(&chain, CAP_USD) ? budget_unmetered(box)
                                                               : json_array());
    return shown;
}

static int check_ceiling(const struct account *account, enum cap cap, int64_t limit,
                         const json_t *manifest, struct err *e)
{
    int64_t most = cap_ceiling(manifest, json_text_at(account->identity, "principal", ""), cap);
    if (limit <= most || limit <= account->limit[cap] || !account_is_a_boxs(account))
        return 0;
    AUTO_FREE char *what =
        mem_format("a budget of %s=%s", CAP_NAMES[cap], cap_format(cap, limit).text);
    AUTO_FREE char *fix =
        mem_format("Keep it within %s=%s", CAP_NAMES[cap], cap_format(cap, most).text);
    return ceiling_refuse(what, fix, e);
}

/* Against the boxes of the chain, from this one on. */
static int check_within(const struct chain *chain, size_t from, enum cap cap, int64_t limit,
                        struct err *e)
{
    for (size_t i = from; limit != CAP_NONE && i < chain->count; i++) {
        const struct account *above = chain->items[i];
        if (!account_is_a_boxs(above) || limit <= above->limit[cap])
            continue;
        err_set(e, &ERR_FORBIDDEN, "a fork cannot have more than the budget %s=%s of box %s",
                CAP_NAMES[cap], cap_format(cap, above->limit[cap]).text, above->name);
        return err_remedy(e, "Ask for less, or raise that first: `hutch budget %s %s=AMOUNT`.",
                          above->name, CAP_NAMES[cap]);
    }
    return 0;
}

int budget_check_fork(const struct box *parent, const json_t *caps, struct err *e)
{
    AUTO_CHAIN struct chain chain = chain_of_box(parent);
    for (enum cap cap = 0; cap < CAP_COUNT; cap++)
        if (check_within(&chain, 0, cap, cap_read(caps, cap), e) < 0)
            return -1;
    return 0;
}

static int check_change(const struct caller *caller, const struct chain *chain, enum cap cap,
                        int64_t limit, const json_t *manifest, struct err *e)
{
    const struct account *account = chain->items[0];
    if (strcmp(account->scope, "tool") == 0 && cap != CAP_TOOL_CALLS && cap != CAP_RETRIES) {
        err_set(e, &ERR_INVALID, "a tool has no budget of `%s`", CAP_NAMES[cap]);
        return err_remedy(e, "Give it tool_calls or retries.");
    }
    /* It would look like a cap, and be none. */
    if (strcmp(account->scope, "tool") == 0 && strchr(account->name, '*')) {
        err_set(e, &ERR_INVALID, "a budget takes the name of one tool, not a pattern");
        return err_remedy(e, "Write SERVER.TOOL, or cap the calls of a session or a workflow.");
    }
    if (caller->key && limit > account->limit[cap]) {
        err_set(e, &ERR_FORBIDDEN, "a key can only lower a budget, and this one is %s=%s",
                CAP_NAMES[cap], cap_format(cap, account->limit[cap]).text);
        return err_remedy(e, "Ask the operator to raise it.");
    }
    if (check_ceiling(account, cap, limit, manifest, e) < 0)
        return -1;
    return check_within(chain, 1, cap, limit, e);
}

static void announce(const struct account *account, const struct box *box)
{
    json_t *data = json_pack("{s:s,s:s}", "scope", account->scope, "name", account->name);
    for (enum cap cap = 0; cap < CAP_COUNT; cap++)
        if (account->limit[cap] != CAP_NONE)
            json_object_set_new(data, CAP_NAMES[cap], cap_json(cap, account->limit[cap]));
    account_save(account);
    if (box)
        events_add(box, "budget.changed", SOURCE_HOST, data);
    else
        events_add_own(json_text_at(account->identity, "principal", ""), "budget.changed", data);
    tabs_follow(account);
}

int budget_set(const struct caller *caller, const struct budget_selector *which, const json_t *caps,
               const json_t *manifest, struct err *e)
{
    AUTO_CHAIN struct chain chain = {0};
    AUTO_BOX struct box *box = NULL;
    AUTO_JSON json_t *given = caps_check(caps, true, e);
    if (!given || select_chain(caller, which, &chain, &box, e) < 0 ||
        (box && stop_check_change(caller, box, e) < 0))
        return -1;
    for (enum cap cap = 0; cap < CAP_COUNT; cap++)
        if (json_object_get(given, CAP_NAMES[cap]) &&
            check_change(caller, &chain, cap, cap_read(given, cap), manifest, e) < 0)
            return -1;
    for (enum cap cap = 0; cap < CAP_COUNT; cap++)
        if (json_object_get(given, CAP_NAMES[cap]))
            chain.items[0]->limit[cap] = cap_read(given, cap);
    if (json_object_size(given))
        announce(chain.items[0], box);
    return 0;
}

static bool can_be_raised(const struct account *account, enum cap cap)
{
    return account_is_a_boxs(account) && account->limit[cap] != CAP_NONE;
}

static int64_t raised(const struct account *account, enum cap cap, int64_t more)
{
    return (int64_t)min_u64((uint64_t)(account->limit[cap] + more), CAP_MOST);
}

static int check_raise(const struct chain *chain, enum cap cap, int64_t more,
                       const json_t *manifest, struct err *e)
{
    bool found = false;
    for (size_t i = 0; i < chain->count; i++) {
        const struct account *account = chain->items[i];
        if (!can_be_raised(account, cap))
            continue;
        found = true;
        if (check_ceiling(account, cap, raised(account, cap, more), manifest, e) < 0)
            return -1;
    }
    if (found)
        return 0;
    err_set(e, &ERR_INVALID, "this box has no budget of `%s` that is its own", CAP_NAMES[cap]);
    return err_remedy(e, "A session's or a workflow's is for the operator to raise, with `hutch "
                         "budget`.");
}

int budget_raise(struct box *box, const json_t *amounts, const json_t *manifest, bool only_check,
                 struct err *e)
{
    AUTO_CHAIN struct chain chain = chain_of_box(box);
    AUTO_JSON json_t *given = caps_check(amounts, false, e);
    if (!given)
        return -1;
    if (!json_object_size(given)) {
        err_set(e, &ERR_INVALID, "there is no amount to add to the budget");
        return err_remedy(e, "Give usd, tool_calls, retries, time or net.");
    }
    for (enum cap cap = 0; cap < CAP_COUNT; cap++)
        if (cap_read(given, cap) != CAP_NONE &&
            check_raise(&chain, cap, cap_read(given, cap), manifest, e) < 0)
            return -1;
    for (size_t i = 0; !only_check && i < chain.count; i++) {
        struct account *account = chain.items[i];
        bool has_changed = false;
        for (enum cap cap = 0; cap < CAP_COUNT; cap++) {
            if (cap_read(given, cap) == CAP_NONE || !can_be_raised(account, cap))
                continue;
            account->limit[cap] = raised(account, cap, cap_read(given, cap));
            has_changed = true;
        }
        if (has_changed)
            announce(account, box);
    }
    return 0;
}
