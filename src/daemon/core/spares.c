#include "daemon/core/spares.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/capacity.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_KINDS = 4, MOST_SANDBOXES = 2, FEWEST = 2 };

/* This is also how much older than its box a spare's view of the host's /etc can be. */
static const int64_t SHELF_LIFE = SECONDS(15);
static const int64_t KEEPER_GRACE = SECONDS(15), FINISH_PATIENCE = SECONDS(5);
/* A box that has just been handed out is left the processors for its first command. */
static const int64_t HEAD_START_MS = 12, SANDBOX_HEAD_START_MS = 150;

struct kind {
    const struct tier *tier; /* NULL if this one is unused */
    struct launch_spec *spec;
    struct buf shape; /* the spec without its id and deadline */
    uint64_t wanted;
    int64_t asked_at, refill_at; /* on the steady clock */
};

struct spare {
    TAILQ_ENTRY(spare) link;
    struct kind *kind; /* NULL once it is on its way out */
    struct machine *machine;
    int64_t stale_at;
    bool has_short_deadline;
};

static struct kind kinds[MOST_KINDS];
static TAILQ_HEAD(, spare) spares = TAILQ_HEAD_INITIALIZER(spares);
static struct task stocker;

static void discard(struct spare *s)
{
    s->kind = NULL;
    machine_destroy(s->machine);
}

static void forget_kind(struct kind *kind)
{
    struct spare *s;
    TAILQ_FOREACH (s, &spares, link)
        if (s->kind == kind)
            discard(s);
    free(kind->spec);
    buf_free(&kind->shape);
    *kind = (struct kind){0};
    task_wake(&stocker);
}

/* With NULL, those of any kind. */
static uint64_t count(const struct kind *kind, bool only_ready)
{
    uint64_t found = 0;
    const struct spare *s;
    TAILQ_FOREACH (s, &spares, link)
        found += s->kind && (!kind || s->kind == kind) &&
                 (!only_ready || s->machine->state == MACHINE_RUNNING);
    return found;
}

/* One at a time, so that they never crowd out the boxes that somebody waits for. */
static void refill(struct kind *kind)
{
    uint64_t have = count(kind, false), all = count(NULL, false);
    if (have >= kind->wanted || have > count(kind, true) + (kind->wanted > FEWEST) ||
        all >= capacity_settings()->spares ||
        capacity_check(kind->tier, all + 1, &(struct err){0}) < 0)
        return;
    struct spare *s = mem_zalloc(sizeof *s);
    box_request_make_id(kind->spec->id);
    kind->spec->deadline = clock_wall_ms() + kind->tier->start_patience + KEEPER_GRACE;
    *s = (struct spare){.kind = kind,
                        .machine = machine_start(kind->tier, kind->spec, NULL, &stocker),
                        .stale_at = clock_steady_ms() + SHELF_LIFE};
    TAILQ_INSERT_TAIL(&spares, s, link);
}

/* So that it soon ends by itself if we die. */
static void shorten_deadline(struct spare *s, int64_t now)
{
    s->has_short_deadline = true;
    machine_set_deadline(s->machine, clock_wall_ms() + s->stale_at - now + KEEPER_GRACE);
}

static void sort_out(int64_t now)
{
    for (struct spare *s = TAILQ_FIRST(&spares), *next; s; s = next) {
        next = TAILQ_NEXT(s, link);
        if (s->kind && s->machine->state == MACHINE_DEAD)
            forget_kind(s->kind); /* a request of its own will find out why */
        else if (s->kind && now >= s->stale_at)
            discard(s);
        else if (s->kind && s->machine->state == MACHINE_RUNNING && !s->has_short_deadline)
            shorten_deadline(s, now);
        if (s->machine->state >= MACHINE_DESTROYED) {
            machine_release(s->machine);
            TAILQ_REMOVE(&spares, s, link);
            free(s);
        }
    }
}

static void restock(void *unused)
{
    (void)unused;
    int64_t now = clock_steady_ms(), wait = -1;
    sort_out(now);
    for (struct kind *kind = kinds; kind < kinds + MOST_KINDS; kind++) {
        if (kind->tier && now >= kind->asked_at + SHELF_LIFE)
            forget_kind(kind);
        if (!kind->tier)
            continue;
        if (now >= kind->refill_at)
            refill(kind);
        wait = now < kind->refill_at || wait == HEAD_START_MS ? HEAD_START_MS : SECONDS(1);
    }
    task_wake_in(&stocker, wait);
}

void spares_start(void)
{
    task_init(&stocker, restock, NULL);
}

static bool can_be_made_ahead(const struct box_request *request)
{
    const struct launch_spec *spec = &request->spec;
    return request->may_take_spare && !request->tier->backend->is_distant &&
           spec->origin == ORIGIN_EMPTY && !spec->grant_count && !spec->persistent;
}

/* The second request for a kind is what earns it spares. */
static struct kind *note_demand(const struct box_request *request)
{
    AUTO_FREE struct launch_spec *spec = mem_zalloc(sizeof *spec);
    *spec = request->spec;
    *spec->id = '\0';
    spec->deadline = 0;
    AUTO_BUF struct buf shape = {.max = LAUNCHER_MAX_MESSAGE};
    launch_spec_put(&shape, spec);
    struct kind *oldest = kinds;
    for (struct kind *kind = kinds; kind < kinds + MOST_KINDS; kind++) {
        if (slice_same(buf_slice(&kind->shape), buf_slice(&shape))) {
            kind->asked_at = clock_steady_ms();
            return kind;
        }
        oldest = kind->asked_at < oldest->asked_at ? kind : oldest;
    }
    forget_kind(oldest);
    *oldest = (struct kind){request->tier, spec, shape, .asked_at = clock_steady_ms()};
    spec = NULL;
    shape = (struct buf){0};
    return NULL;
}

struct machine *spares_take(struct box_request *request)
{
    if (!capacity_settings()->spares)
        spares_discard();
    bool is_suited = capacity_settings()->spares && can_be_made_ahead(request);
    struct kind *kind = is_suited ? note_demand(request) : NULL;
    if (!kind)
        return NULL;
    uint64_t ready = count(kind, true);
    uint64_t most = kind->tier->keeps_processes ? MOST_SANDBOXES : CAPACITY_MOST_SPARES;
    if (!ready)
        kind->wanted = min_u64(max_u64(kind->wanted + 1, FEWEST), most);
    int64_t head_start = kind->tier->keeps_processes ? SANDBOX_HEAD_START_MS : HEAD_START_MS;
    kind->refill_at = ready > 1 ? clock_steady_ms() + head_start : 0;
    task_wake(&stocker);
    struct spare *s;
    TAILQ_FOREACH (s, &spares, link)
        if (s->kind == kind && s->machine->state == (ready ? MACHINE_RUNNING : MACHINE_STARTING))
            break;
    if (!s)
        return NULL;
    struct machine *machine = s->machine;
    TAILQ_REMOVE(&spares, s, link);
    free(s);
    box_request_set_id(request, machine->id);
    return machine;
}

void spares_give_up(struct machine *machine)
{
    if (!machine)
        return;
    struct spare *s = mem_zalloc(sizeof *s);
    s->machine = machine;
    TAILQ_INSERT_TAIL(&spares, s, link);
    discard(s);
}

bool spares_have(const char *id)
{
    const struct spare *s;
    TAILQ_FOREACH (s, &spares, link)
        if (strcmp(s->machine->id, id) == 0)
            return true;
    return false;
}

size_t spares_count_ready(void)
{
    return count(NULL, true);
}

void spares_discard(void)
{
    for (struct kind *kind = kinds; kind < kinds + MOST_KINDS; kind++)
        if (kind->tier)
            forget_kind(kind);
}

void spares_finish(void)
{
    spares_discard();
    int64_t give_up_at = clock_steady_ms() + FINISH_PATIENCE;
    struct spare *s;
    TAILQ_FOREACH (s, &spares, link)
        machine_await_removal(s->machine, give_up_at);
}
