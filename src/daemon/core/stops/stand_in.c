#include "daemon/core/stops/stand_in.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/core/stops/hold.h"

#include <stdlib.h>

static const int64_t IDLE = SECONDS(60), CHECK_INTERVAL = SECONDS(10), STILLNESS_CHECK = 20;
static const int64_t GUEST_PATIENCE = SECONDS(20);

struct stand_in {
    LIST_ENTRY(stand_in) link;
    struct box *box;
    struct task task;
    struct listener box_changed;
    enum { WAITING, COPYING, LAUNCHING, GREETING, READY, FAILED, LEAVING } phase;
    struct snapshot_job *copy;
    struct box_request *request;
    struct machine *machine;
    struct channel *channel;
    struct err failure;
    int64_t wanted_at, patience_ends; /* on the steady clock */
};

static LIST_HEAD(, stand_in) stand_ins;

static struct stand_in *find(const struct box *box)
{
    struct stand_in *s = LIST_FIRST(&stand_ins);
    while (s && s->box != box)
        s = LIST_NEXT(s, link);
    return s;
}

/* Each of these returns 0 to wait, 1 when its phase is over, or -1. */
static int begin_copy(struct stand_in *s, struct err *e)
{
    if (!hold_is_still(s->box))
        return 0;
    json_t *draft = snapshot_draft("", NULL, e);
    json_object_del(draft, "name");
    s->copy = draft ? snapshot_take(s->box, draft, true, &s->task, e) : NULL;
    return s->copy ? 1 : -1;
}

static int launch(struct stand_in *s, struct err *e)
{
    json_t *snapshot = NULL;
    int copied = snapshot_job_outcome(s->copy, &snapshot, e);
    if (copied <= 0)
        return copied;
    AUTO_JSON json_t *body = box_recall_request(s->box, e);
    json_object_del(body, "main");
    json_object_del(body, "persistent");
    s->request = body ? box_request_like(s->box, NULL, body, e) : NULL;
    if (!s->request)
        return -1;
    box_request_set_origin(s->request, ORIGIN_FORK, snapshot);
    if (box_request_fit_origin(s->request, e) < 0)
        return -1;
    int64_t patience = s->request->tier->start_patience + box_patience(s->box, GUEST_PATIENCE);
    s->patience_ends = clock_steady_ms() + patience;
    s->request->spec.deadline = clock_wall_ms() + patience;
    s->machine = machine_start(s->request->tier, &s->request->spec, s->box->image, &s->task);
    return 1;
}

static int await_guest(struct stand_in *s, struct err *e)
{
    if (s->machine->state == MACHINE_DEAD) {
        *e = s->machine->failure;
        return -1;
    }
    if (s->phase == LAUNCHING && s->machine->state == MACHINE_RUNNING) {
        s->channel = channel_open(fd_take(&s->machine->control_fd),
                                  buf_slice(&s->request->guest_settings), &s->task);
        return 1;
    }
    if (s->phase == GREETING && channel_state(s->channel) == CHANNEL_OPEN)
        return 1;
    return clock_steady_ms() < s->patience_ends
               ? 0
               : err_set(e, &ERR_GUEST, "a copy of the box's files was not opened in time");
}

static void leave(struct stand_in *s)
{
    channel_free(s->channel);
    s->channel = NULL;
    if (s->machine)
        machine_destroy(s->machine);
    s->phase = LEAVING;
    task_wake(&s->task);
}

static void stand_in_free(struct stand_in *s)
{
    if (s->machine)
        machine_release(s->machine);
    box_request_free(s->request);
    snapshot_job_release(s->copy);
    listener_drop(&s->box_changed);
    task_drop(&s->task);
    LIST_REMOVE(s, link);
    bell_ring(&s->box->changed);
    task_wake(&s->box->task);
    box_drop(&s->box);
    free(s);
}

static bool is_of_use(const struct stand_in *s)
{
    int64_t used_at = (int64_t)max_u64(channel_used_at(s->channel), s->wanted_at);
    return s->box->stopped && !s->box->reason &&
           (s->phase != READY || channel_state(s->channel) == CHANNEL_OPEN) &&
           (s->phase < READY || used_at > clock_steady_ms() - IDLE);
}

static void stand_in_step(void *context)
{
    static int (*const steps[READY])(struct stand_in *, struct err *) = {
        [WAITING] = begin_copy,
        [COPYING] = launch,
        [LAUNCHING] = await_guest,
        [GREETING] = await_guest,
    };
    struct stand_in *s = context;
    if (s->phase != LEAVING && !is_of_use(s))
        leave(s);
    if (s->phase == LEAVING) {
        if (!s->machine || s->machine->state >= MACHINE_DESTROYED)
            stand_in_free(s);
        return;
    }
    for (int outcome; s->phase < READY && (outcome = steps[s->phase](s, &s->failure)) != 0;) {
        s->phase = outcome < 0 ? FAILED : s->phase + 1;
        s->wanted_at = clock_steady_ms();
        bell_ring(&s->box->changed);
    }
    if (s->phase == READY)
        machine_set_deadline(s->machine, clock_wall_ms() + IDLE);
    task_wake_in(&s->task, s->phase == WAITING ? STILLNESS_CHECK : CHECK_INTERVAL);
}

int stand_in_await(const struct caller *caller, struct box *box, struct err *e)
{
    if (!box->stopped || box->reason)
        return 1;
    if (caller->key)
        return box_check_not_stopped(box, e);
    struct stand_in *s = find(box);
    if (!s) {
        s = mem_zalloc(sizeof *s);
        s->box = box_reference(box);
        LIST_INSERT_HEAD(&stand_ins, s, link);
        task_init(&s->task, stand_in_step, s);
        bell_listen(&box->changed, &s->box_changed, &s->task);
        task_wake(&s->task);
    }
    s->wanted_at = clock_steady_ms();
    if (s->phase != FAILED)
        return s->phase == READY;
    *e = s->failure;
    leave(s);
    return -1;
}

struct channel *stand_in_channel(const struct box *box)
{
    const struct stand_in *s = find(box);
    return s && s->phase == READY && box->stopped && !box->reason ? s->channel : NULL;
}

bool stand_in_exists(const struct box *box)
{
    return find(box);
}
