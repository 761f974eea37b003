#include "cluster/pools.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "cluster/settings.h"

#include <stdlib.h>

enum {
    MAX_STARTING = 8,
    /* So that the first commands of a box do not compete with the start of its replacement. */
    REFILL_DELAY_MS = 100,
    LONGEST_WAIT_MS = 60 * 1000,
    /* A pod's own deadline counts from its start, and the image behind a tag may change. */
    FRESH_MS = 30 * 60 * 1000,
    STALE_MS = 60 * 60 * 1000,
    REVIEW_MS = 60 * 1000,
};

struct member {
    struct candidate *candidate;
    int64_t made_at;
    bool was_fit;
    TAILQ_ENTRY(member) entry;
};

struct pool {
    const char *profile;
    json_t *shape;
    size_t count;
    struct task task;
    TAILQ_HEAD(, member) members; /* oldest first */
    unsigned failures;
    bool is_refill_due;
    int64_t rest_ends;
};

static struct pool *pools;
static size_t pool_count;

static struct candidate *leave(struct pool *pool, struct member *m)
{
    struct candidate *candidate = m->candidate;
    TAILQ_REMOVE(&pool->members, m, entry);
    free(m);
    return candidate;
}

static void discard(struct pool *pool, struct member *m)
{
    struct candidate *candidate = leave(pool, m);
    candidate_release(&candidate);
}

static void note_failure(struct pool *pool, const struct err *why)
{
    int64_t now = clock_steady_ms();
    if (now < pool->rest_ends && pool->failures)
        return;
    log_line("the warm pool of profile %s lacks a pod: %s", pool->profile, why->cause);
    pool->rest_ends = now + backoff_ms(++pool->failures, SECONDS(1), LONGEST_WAIT_MS);
}

struct census {
    size_t fit, starting, fresh;
};

static struct census review(struct pool *pool)
{
    struct census census = {0};
    int64_t now = clock_steady_ms();
    for (struct member *m = TAILQ_FIRST(&pool->members), *next; m; m = next) {
        next = TAILQ_NEXT(m, entry);
        bool has_failed = m->candidate->state == CANDIDATE_FAILED;
        bool is_fit = m->candidate->state == CANDIDATE_FIT;
        if (has_failed)
            note_failure(pool, &m->candidate->failure);
        if (has_failed || now - m->made_at > STALE_MS) {
            discard(pool, m);
            continue;
        }
        if (is_fit && !m->was_fit)
            pool->failures = 0;
        m->was_fit |= is_fit;
        census.fit += is_fit;
        census.starting += !is_fit;
        census.fresh += now - m->made_at < FRESH_MS;
    }
    return census;
}

static void pool_step(void *context)
{
    struct pool *pool = context;
    struct census census = review(pool);
    pool->is_refill_due = false;
    /* An old pod goes once its replacement is ready. */
    for (struct member *m = TAILQ_FIRST(&pool->members), *next; m && census.fit > pool->count;
         m = next) {
        next = TAILQ_NEXT(m, entry);
        if (m->candidate->state == CANDIDATE_FIT) {
            discard(pool, m);
            census.fit--;
        }
    }
    int64_t now = clock_steady_ms();
    size_t at_once = now < pool->rest_ends ? 0 : pool->failures ? 1 : MAX_STARTING;
    for (; census.fresh < pool->count && census.starting < at_once;
         census.fresh++, census.starting++) {
        struct member *m = mem_zalloc(sizeof *m);
        m->candidate = candidate_new(pool->shape, &pool->task);
        m->made_at = now;
        TAILQ_INSERT_TAIL(&pool->members, m, entry);
    }
    task_wake_in(&pool->task, now < pool->rest_ends ? pool->rest_ends - now : REVIEW_MS);
}

void pools_fill(void)
{
    pool_count = json_array_size(settings.pools);
    pools = mem_zalloc((pool_count + 1) * sizeof *pools);
    for (size_t i = 0; i < pool_count; i++) {
        const json_t *wanted = json_array_get(settings.pools, i);
        struct pool *pool = &pools[i];
        pool->profile = json_text_at(wanted, "profile", "");
        pool->shape = json_object_get(wanted, "pod");
        pool->count = (size_t)json_integer_at(wanted, "count");
        TAILQ_INIT(&pool->members);
        task_init(&pool->task, pool_step, pool);
        task_wake(&pool->task);
    }
}

static bool is_starting(const struct candidate *candidate)
{
    return candidate->state == CANDIDATE_PENDING;
}

static struct candidate *take_first(const json_t *shape, bool (*suits)(const struct candidate *))
{
    for (struct pool *pool = pools; pool < pools + pool_count; pool++) {
        if (!json_equal(pool->shape, shape))
            continue;
        for (struct member *m = TAILQ_FIRST(&pool->members); m; m = TAILQ_NEXT(m, entry)) {
            if (suits(m->candidate)) {
                if (!pool->is_refill_due)
                    task_wake_in(&pool->task, REFILL_DELAY_MS);
                pool->is_refill_due = true;
                return leave(pool, m);
            }
        }
    }
    return NULL;
}

struct candidate *pools_take(json_t *shape, struct task *owner)
{
    struct candidate *candidate = take_first(shape, candidate_is_at_hand);
    if (!candidate && !(candidate = take_first(shape, is_starting)))
        return candidate_new(shape, owner);
    candidate_hand_over(candidate, owner);
    return candidate;
}

void pools_drain(void)
{
    for (struct pool *pool = pools; pool < pools + pool_count; pool++) {
        for (struct member *m = TAILQ_FIRST(&pool->members), *next; m; m = next) {
            next = TAILQ_NEXT(m, entry);
            discard(pool, m);
        }
        task_drop(&pool->task);
    }
    pool_count = 0;
}
