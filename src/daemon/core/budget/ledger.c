#include "daemon/core/budget/ledger.h"

#include "base/mem.h"
#include "daemon/core/broker/broker.h"
#include "daemon/store/budget.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *open_accounts;

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct account *)a)->key, ((const struct account *)b)->key);
}

/* Takes identity, which may be NULL for one that must exist. A new one starts with `caps`. */
static struct account *load(const char *key, json_t *identity, const json_t *caps)
{
    AUTO_JSON json_t *given = identity;
    struct account **known = tfind(&(struct account){.key = (char *)key}, &open_accounts, compare);
    if (known) {
        (*known)->references++;
        return *known;
    }
    AUTO_JSON json_t *record = store_find_budget(key);
    if (!record && !given)
        return NULL;
    struct account *account = mem_zalloc(sizeof *account);
    account->key = mem_strdup(key);
    account->references = 1;
    account->identity = json_incref(record ? json_object_get(record, "identity") : given);
    account->scope = json_text_at(account->identity, "scope", "");
    account->name = json_text_at(account->identity, "name", "");
    for (enum cap cap = 0; cap < CAP_COUNT; cap++) {
        const json_t *limit = json_object_get(json_object_get(record, "limit"), CAP_NAMES[cap]);
        account->limit[cap] =
            limit ? json_integer_value(limit) : cap_read(record ? NULL : caps, cap);
        account->used[cap] = json_integer_at(json_object_get(record, "used"), CAP_NAMES[cap]);
    }
    account->counted_until = json_integer_at(record, "counted_until");
    account->refusal = json_incref(json_object_get(record, "refusal"));
    if (!tsearch(account, &open_accounts, compare))
        abort();
    return account;
}

struct account *account_open(const char *scope, const char *principal, const char *name)
{
    AUTO_FREE char *key = mem_format("%s:%zu:%s:%s", scope, strlen(principal), principal, name);
    return load(key,
                json_pack("{s:s,s:o,s:o}", "scope", scope, "name", json_lossy(slice_str(name)),
                          "principal", json_lossy(slice_str(principal))),
                NULL);
}

struct account *account_find_box(const char *id)
{
    AUTO_FREE char *key = mem_format("box:%s", id);
    return load(key, NULL, NULL);
}

static struct account *open_own(const struct box *box)
{
    AUTO_FREE char *key = mem_format("box:%s", box->id);
    const char *client = broker_client_of(box->settings);
    AUTO_ACCOUNT struct account *payer = client ? account_find_box(client) : NULL;
    const char *principal =
        json_text_at(payer ? payer->identity : NULL, "principal", box->principal);
    return load(key,
                json_pack("{s:s,s:s,s:s,s:s,s:s*}", "scope", "box", "name", box->id, "principal",
                          principal, "family", box->family, "parent",
                          json_text_at(box->settings, "parent", client)),
                json_object_get(box->door.grants.policy, "budget"));
}

void account_drop(struct account **account)
{
    struct account *a = *account;
    *account = NULL;
    if (!a || --a->references)
        return;
    tdelete(a, &open_accounts, compare);
    json_decref(a->identity);
    json_decref(a->refusal);
    free(a->key);
    free(a);
}

bool account_is_a_boxs(const struct account *account)
{
    return strcmp(account->scope, "box") == 0;
}

void account_save(const struct account *account)
{
    json_t *limit = json_object(), *used = json_object();
    for (enum cap cap = 0; cap < CAP_COUNT; cap++) {
        if (account->limit[cap] != CAP_NONE)
            json_object_set_new(limit, CAP_NAMES[cap], json_integer(account->limit[cap]));
        if (account->used[cap])
            json_object_set_new(used, CAP_NAMES[cap], json_integer(account->used[cap]));
    }
    AUTO_JSON json_t *record = json_pack(
        "{s:O,s:o,s:o,s:I,s:O*}", "identity", account->identity, "limit", limit, "used", used,
        "counted_until", (json_int_t)account->counted_until, "refusal", account->refusal);
    store_put_budget(account->key, json_text_at(account->identity, "family", ""),
                     json_object_size(limit) && !account_is_a_boxs(account), record);
}

int64_t account_left(const struct account *account, enum cap cap)
{
    int64_t limit = account->limit[cap], used = account->used[cap];
    if (limit == CAP_NONE)
        return CAP_NONE;
    return limit > used ? limit - used : 0;
}

int account_refuse(const struct account *account, enum cap cap, int64_t wanted, struct err *e)
{
    int64_t left = account->limit[cap] - account->used[cap] + account->reserved;
    AUTO_FREE char *how = cap == CAP_USD && left > 0
                              ? mem_format("has $%s left, and this call could cost $%s",
                                           cap_format(cap, left).text, cap_format(cap, wanted).text)
                              : mem_strdup("is used up");
    err_set(e, &ERR_BUDGET, "the budget %s=%s of %s %s %s", CAP_NAMES[cap],
            cap_format(cap, account->limit[cap]).text, account->scope, account->name, how);
    /* The other names are of a caller's choosing, and this gets pasted into a shell. */
    AUTO_FREE char *selector = account_is_a_boxs(account) ? mem_strdup(account->name)
                                                          : mem_format("--%s NAME", account->scope);
    return err_remedy(e, "%s the operator to raise it: `hutch budget %s %s=AMOUNT`.",
                      cap == CAP_USD && left > 0 ? "Lower the limit on output, or ask" : "Ask",
                      selector, CAP_NAMES[cap]);
}

void chain_add(struct chain *chain, struct account *account)
{
    chain->items = mem_resize(chain->items, chain->count + 1, sizeof(struct account *));
    chain->items[chain->count++] = account;
}

struct chain chain_of_account(struct account *account)
{
    struct chain chain = {0};
    for (account->references++; account;) {
        chain_add(&chain, account);
        const char *parent = json_text_at(account->identity, "parent", NULL);
        account = parent ? account_find_box(parent) : NULL;
    }
    return chain;
}

struct chain chain_of_box(const struct box *box)
{
    AUTO_ACCOUNT struct account *own = open_own(box);
    struct chain chain = chain_of_account(own);
    const char *principal = json_text_at(own->identity, "principal", "");
    chain_add(&chain, account_open("session", principal, box->session));
    chain_add(&chain, account_open("workflow", principal, box->workflow));
    return chain;
}

void chain_free(struct chain *chain)
{
    for (size_t i = 0; i < chain->count; i++)
        account_drop(&chain->items[i]);
    free(chain->items);
    *chain = (struct chain){0};
}

bool chain_has(const struct chain *chain, const struct account *account)
{
    for (size_t i = 0; i < chain->count; i++)
        if (chain->items[i] == account)
            return true;
    return false;
}

struct account *chain_tightest(const struct chain *chain, enum cap cap)
{
    struct account *tightest = NULL;
    for (size_t i = 0; i < chain->count; i++)
        if (account_left(chain->items[i], cap) <
            (tightest ? account_left(tightest, cap) : CAP_NONE))
            tightest = chain->items[i];
    return tightest;
}

void chain_charge(const struct chain *chain, enum cap cap, int64_t amount)
{
    for (size_t i = 0; amount && i < chain->count; i++) {
        int64_t *used = &chain->items[i]->used[cap];
        *used = *used + amount < CAP_MOST ? *used + amount : CAP_MOST;
        account_save(chain->items[i]);
    }
}
