#include "daemon/api/aftermath.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/api/native/native.h"

#include <stdlib.h>

/* A box that will not go must not hold up the API. */
static const int64_t PATIENCE = SECONDS(5);

struct ending {
    TAILQ_ENTRY(ending) link;
    struct box *box;
    uint64_t number;
    int64_t gives_up_at;
};

static TAILQ_HEAD(, ending) endings = TAILQ_HEAD_INITIALIZER(endings);
static uint64_t last_number;
static struct task sweeper;
static struct listener boxes_changed;
static struct bell swept;

static void sweep(void *unused)
{
    (void)unused;
    int64_t now = clock_steady_ms();
    struct ending *first;
    while ((first = TAILQ_FIRST(&endings)) &&
           (first->box->phase == BOX_ENDED || now >= first->gives_up_at)) {
        TAILQ_REMOVE(&endings, first, link);
        box_drop(&first->box);
        free(first);
        bell_ring(&swept);
    }
    task_wake_in(&sweeper, first ? first->gives_up_at - now : -1);
}

void aftermath_add(struct box *box)
{
    if (!sweeper.step) {
        task_init(&sweeper, sweep, NULL);
        bell_listen(&live_boxes_changed, &boxes_changed, &sweeper);
    }
    struct ending *ending = mem_zalloc(sizeof *ending);
    *ending = (struct ending){.box = box_reference(box),
                              .number = ++last_number,
                              .gives_up_at = clock_steady_ms() + PATIENCE};
    TAILQ_INSERT_TAIL(&endings, ending, link);
    task_wake(&sweeper);
}

/* A key's boxes are counted until they are gone. */
static bool can_tell(const struct exchange *x)
{
    if (x->route->handle == api_create_box)
        return x->caller.key;
    return !x->peer->box && (!x->box || x->box->reason);
}

bool aftermath_await(struct exchange *x)
{
    if (!x->has_arrived)
        x->awaited_ending = can_tell(x) ? last_number : 0;
    x->has_arrived = true;
    if (!x->awaited_ending)
        return true;
    if (!TAILQ_EMPTY(&endings) && TAILQ_FIRST(&endings)->number <= x->awaited_ending) {
        bell_listen(&swept, &x->listener, &x->peer->task);
        return false;
    }
    x->awaited_ending = 0;
    listener_drop(&x->listener);
    return true;
}
