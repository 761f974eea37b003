/* The tokens that a sandbox's clients hold, and its use of resources over time. */
#include "daemon/api/e2b/sandbox.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SAMPLES = 720 };

static const int64_t SAMPLE_EVERY = SECONDS(5);
static const int64_t RECENT = SECONDS(1), SOON = 100;

static LIST_HEAD(, notes) all;

static bool can_be_sampled(const struct box *box)
{
    return box->phase == BOX_RUNNING && !box->reason && !box->pause && !box_is_frozen(box) &&
           box->machine->state == MACHINE_RUNNING;
}

static uint64_t known(uint64_t figure)
{
    return figure == USAGE_UNKNOWN ? 0 : figure & INT64_MAX;
}

static void record_sample(struct notes *n)
{
    const struct usage *usage = &n->box->machine->usage;
    if (n->sample_count == MOST_SAMPLES)
        memmove(n->samples, n->samples + 1, --n->sample_count * sizeof *n->samples);
    else
        n->samples = mem_resize(n->samples, n->sample_count + 1, sizeof *n->samples);
    n->samples[n->sample_count++] = (struct sample){clock_wall_ms(), known(usage->cpu_ms),
                                                    known(usage->memory), known(usage->disk)};
}

/* A keeper measures memory at its own pace, so a new box's first figure may be missing. */
static void take_sample(struct notes *n, int64_t now)
{
    if (!known(n->box->machine->usage.memory) && now - n->box->running_since < 2 * RECENT) {
        n->sample_at = now + SOON;
        return;
    }
    n->sample_at = now + SAMPLE_EVERY;
    record_sample(n);
    bell_ring(&n->box->changed); /* for whoever awaits it */
}

static void notes_free(struct notes *n)
{
    LIST_REMOVE(n, link);
    listener_drop(&n->box_changed);
    task_drop(&n->task);
    box_drop(&n->box);
    free(n->samples);
    free(n);
}

static void notes_step(void *context)
{
    struct notes *n = context;
    struct box *box = n->box;
    int64_t now = clock_steady_ms();
    if (box->reason) {
        notes_free(n);
        return;
    }
    if (!can_be_sampled(box)) {
        n->awaited_sample = 0;
    } else if (n->awaited_sample && box->machine->samples_taken >= n->awaited_sample) {
        n->awaited_sample = 0;
        take_sample(n, now);
    } else if (!n->awaited_sample && now >= n->sample_at) {
        n->awaited_sample = machine_sample(box->machine, false);
    }
    task_wake_in(&n->task, n->sample_at > now ? n->sample_at - now : SAMPLE_EVERY);
}

static void add_token(struct notes *n, struct slice token)
{
    size_t kept = min_u64(n->token_count, NOTES_MAX_TOKENS - 1);
    for (size_t i = 0; i < n->token_count; i++)
        if (slice_equals(token, n->tokens[i].text))
            return;
    memmove(n->tokens + 1, n->tokens, kept * sizeof *n->tokens);
    slice_to_str(token, n->tokens[0].text, sizeof n->tokens[0].text);
    n->token_count = kept + 1;
}

struct notes *notes_of(struct box *box)
{
    struct notes *n = LIST_FIRST(&all);
    while (n && n->box != box)
        n = LIST_NEXT(n, link);
    if (n || box->reason)
        return box->reason ? NULL : n;
    n = mem_zalloc(sizeof *n);
    n->box = box_reference(box);
    n->sample_at = clock_steady_ms() + SAMPLE_EVERY;
    task_init(&n->task, notes_step, n);
    task_wake_in(&n->task, SAMPLE_EVERY);
    bell_listen(&box->changed, &n->box_changed, &n->task);
    LIST_INSERT_HEAD(&all, n, link);
    /* An earlier daemon may have handed this one out. */
    struct key *key = key_find(json_text_at(box->settings, "key", ""));
    struct token token;
    if (key && token_make(&(struct caller){key->principal, key}, box->id, SANDBOX_TOKEN, &token,
                          &(struct err){0}) == 0)
        add_token(n, slice_str(token.text));
    return n;
}

struct notes *notes_next(struct notes *previous)
{
    static bool has_adopted;
    struct box *box;
    if (!has_adopted) {
        LIST_FOREACH (box, &live_boxes, link)
            if (sandbox_is_one(box))
                notes_of(box);
    }
    has_adopted = true;
    return previous ? LIST_NEXT(previous, link) : LIST_FIRST(&all);
}

void notes_add_token(struct box *box, struct slice token)
{
    struct notes *n = notes_of(box);
    if (n)
        add_token(n, token);
}

int notes_await_sample(struct notes *n, struct exchange *x)
{
    bool is_recent = n->sample_count && n->sample_at - clock_steady_ms() > SAMPLE_EVERY - RECENT;
    if (is_recent || !can_be_sampled(n->box))
        return 1;
    if (n->sample_at - clock_steady_ms() > SOON) {
        n->sample_at = 0;
        task_wake(&n->task);
    }
    bell_listen(&n->box->changed, &x->listener, &x->peer->task);
    return 0;
}
