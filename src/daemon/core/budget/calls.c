/* Tool calls, and those of them that repeat one that has failed. */
#include "daemon/core/budget/budget.h"

#include "base/mem.h"
#include "daemon/core/budget/ledger.h"
#include "daemon/store/budget.h"
#include "daemon/store/store.h"

static struct chain chain_of_call(const struct box *box, const char *tool)
{
    struct chain chain = chain_of_box(box);
    chain_add(&chain, account_open("tool", box->principal, tool));
    return chain;
}

/* NULL where nothing caps retries. The order of members makes no other call. */
static json_t *identify(const struct chain *chain, const char *tool, const json_t *arguments)
{
    if (!chain_tightest(chain, CAP_RETRIES))
        return NULL;
    AUTO_JSON json_t *call = json_pack("[o,O*]", json_lossy(slice_str(tool)),
                                       json_object_size(arguments) ? arguments : NULL);
    return grants_hash(call);
}

static bool is_retry(const struct account *account, const json_t *call)
{
    return account->limit[CAP_RETRIES] != CAP_NONE &&
           store_has_failed_call(account->key, json_string_value(call));
}

int budget_charge_call(struct box *box, const char *tool, const json_t *arguments, struct err *e)
{
    AUTO_CHAIN struct chain chain = chain_of_call(box, tool);
    AUTO_JSON json_t *call = identify(&chain, tool, arguments);
    for (size_t i = 0; i < chain.count; i++) {
        const struct account *account = chain.items[i];
        enum cap cap = account_left(account, CAP_TOOL_CALLS) ? CAP_RETRIES : CAP_TOOL_CALLS;
        if (account_left(account, cap) || (cap == CAP_RETRIES && !is_retry(account, call)))
            continue;
        account_refuse(account, cap, 1, e);
        if (cap == CAP_RETRIES)
            err_remedy(e, "This very call has failed before. Change it, or do something else.");
        tabs_note_refusal(box, account, cap, e);
        return -1;
    }
    for (size_t i = 0; i < chain.count; i++)
        chain.items[i]->used[CAP_RETRIES] += is_retry(chain.items[i], call);
    chain_charge(&chain, CAP_TOOL_CALLS, 1);
    return call || chain_tightest(&chain, CAP_TOOL_CALLS) ? store_commit(e) : 0;
}

static void note_outcome(const struct box *box, const char *tool, const json_t *arguments,
                         bool failed)
{
    AUTO_CHAIN struct chain chain = chain_of_call(box, tool);
    AUTO_JSON json_t *call = identify(&chain, tool, arguments);
    for (size_t i = 0; i < chain.count; i++)
        if (chain.items[i]->limit[CAP_RETRIES] != CAP_NONE)
            store_note_failed_call(chain.items[i]->key, json_string_value(call), failed);
}

void budget_note_failure(struct box *box, const char *tool, const json_t *arguments)
{
    note_outcome(box, tool, arguments, true);
}

void budget_note_success(struct box *box, const char *tool, const json_t *arguments)
{
    note_outcome(box, tool, arguments, false);
}
