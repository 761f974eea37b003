#include "gate/spending/spending.h"

#include "base/mem.h"
#include "base/units.h"
#include "gate/link.h"
#include "gate/report.h"
#include "gate/spending/bill.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A box can be refused as often as it likes, so only a daemon that keeps up is told each time. */
enum { BACKLOG_FOR_REFUSALS = 64 * 1024 };

/* The bytes of one account. It is ahead of the daemon's count by what has not been reported. */
struct pool {
    LIST_ENTRY(pool) link;
    char *key;
    size_t members;
    uint64_t limit, used;
};

static LIST_HEAD(, pool) pools;

void spending_follow(const json_t *order, int *fd)
{
    (void)fd;
    bill_hear_answer(order);
    link_done(json_object_get(order, "ticket"), NULL);
}

static struct pool *join(const json_t *account)
{
    const char *key = json_text_at(account, "key", "");
    struct pool *pool = LIST_FIRST(&pools);
    while (pool && strcmp(pool->key, key) != 0)
        pool = LIST_NEXT(pool, link);
    if (!pool) {
        pool = mem_zalloc(sizeof *pool);
        pool->key = mem_strdup(key);
        LIST_INSERT_HEAD(&pools, pool, link);
    }
    pool->members++;
    pool->limit = (uint64_t)json_integer_at(account, "limit");
    pool->used = max_u64(pool->used, (uint64_t)json_integer_at(account, "used"));
    return pool;
}

static void leave(struct pool *pool)
{
    if (--pool->members)
        return;
    LIST_REMOVE(pool, link);
    free(pool->key);
    free(pool);
}

void spending_take_budget(struct box *box, const json_t *budget)
{
    const json_t *accounts = json_object_get(budget, "net");
    size_t count = json_array_size(accounts);
    struct pool **joined = count ? mem_resize(NULL, count, sizeof(struct pool *)) : NULL;
    for (size_t i = 0; i < count; i++)
        joined[i] = join(json_array_get(accounts, i));
    for (size_t i = 0; i < box->pool_count; i++)
        leave(box->pools[i]);
    free(box->pools);
    box->pools = joined;
    box->pool_count = count;
}

static uint64_t left_in(const struct pool *pool)
{
    return pool->limit - min_u64(pool->limit, pool->used);
}

uint64_t spending_bytes_left(const struct box *box)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < box->pool_count; i++)
        least = min_u64(least, left_in(box->pools[i]));
    return least;
}

void spending_count_bytes(struct box *box, size_t len)
{
    for (size_t i = 0; i < box->pool_count; i++)
        box->pools[i]->used += len;
}

void spending_refuse_bytes(struct box *box, struct denial *denial)
{
    size_t i = 0;
    while (i + 1 < box->pool_count && left_in(box->pools[i]))
        i++;
    const struct pool *pool = box->pools[i];
    denial->reason = DENIAL_CAP;
    snprintf(denial->detail, sizeof denial->detail, "the budget net=%s is used up",
             units_size(pool->limit).text);
    if (link_backlog() < BACKLOG_FOR_REFUSALS)
        link_send(
            json_pack("{s:s,s:s,s:s}", "op", "meter.spent", "box", box->id, "key", pool->key));
}
