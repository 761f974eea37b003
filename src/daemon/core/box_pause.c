/* Pausing, on request or for idleness. The record says what is wanted, and each step brings the
 * machine closer to that. A call to an idle box need not wait: its frames lie in the channel until
 * the guest runs again. */
#include "daemon/core/box.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/core/door/leases.h"
#include "daemon/core/events.h"
#include "daemon/core/stops/stand_in.h"
#include "daemon/store/store.h"

static const int64_t RETRY_MS = SECONDS(1);

static int64_t duration_at(const json_t *object, const char *key)
{
    return (int64_t)(json_number_value(json_object_get(object, key)) * 1000);
}

/* With `keep_paused`, a pause on request has a time of its own, and the ttl starts anew after it.
 */
static void move_deadline(struct box *box, enum box_pause pause)
{
    int64_t kept = duration_at(box->settings, "keep_paused");
    if (!kept || (pause == PAUSE_REQUEST) == (box->pause == PAUSE_REQUEST))
        return;
    int64_t ttl = duration_at(json_object_get(box->settings, "limits"), "ttl");
    box->expires_at = clock_wall_ms() + (pause == PAUSE_REQUEST ? kept : ttl);
    if (box->phase == BOX_RUNNING)
        box_pass_on_deadline(box);
}

static void want(struct box *box, enum box_pause pause, const char *by)
{
    move_deadline(box, pause);
    box->pause = pause;
    box->to_disk = box->to_disk && pause;
    box->active_at = clock_steady_ms();
    box_save(box);
    events_add(box, pause ? "box.paused" : "box.resumed", SOURCE_HOST,
               json_pack("{s:s,s:o*}", "by", by, "to_disk", box->to_disk ? json_true() : NULL));
    bell_ring(&box->changed);
    task_wake(&box->task);
}

static enum rest wanted_rest(const struct box *box)
{
    return !box->pause ? REST_NONE : box->to_disk ? REST_ON_DISK : REST_PAUSED;
}

/* One that is on disk is not brought back only to stand still. */
static bool rests_as(const struct box *box, enum rest rest)
{
    return rest ? box->machine->rest >= rest : !box->machine->rest;
}

int box_set_rest(struct box *box, enum rest rest, struct err *e)
{
    bool paused = rest != REST_NONE;
    if (box_check_alive(box, e) < 0 || box_check_not_stopped(box, e) < 0 ||
        (paused && box->phase == BOX_FAILED && box_check_running(box, e) < 0))
        return -1;
    if (rest == REST_ON_DISK && !box->machine->tier->keeps_processes) {
        if (box_backend(box)->is_distant) {
            err_set(e, &ERR_UNSUPPORTED, "--to-disk cannot be had on %s", box_backend(box)->where);
            return err_remedy(e, "Leave it out, or take a snapshot of the box's files.");
        }
        err_set(e, &ERR_UNSUPPORTED, "the memory of a container box cannot be written to disk");
        return err_remedy(e, "Leave out --to-disk, or use --isolation gvisor or microvm.");
    }
    bool goes_deeper = rest == REST_ON_DISK && !box->to_disk;
    box->to_disk = box->to_disk || goes_deeper;
    box->pause_failure.kind = NULL;
    box->active_at = clock_steady_ms();
    if (goes_deeper || box->pause != (paused ? PAUSE_REQUEST : PAUSE_NONE))
        want(box, paused ? PAUSE_REQUEST : PAUSE_NONE, "request");
    if (box->phase == BOX_FAILED)
        box_resume_restart(box);
    task_wake(&box->task);
    return store_commit(e);
}

bool box_pause_at_expiry(struct box *box)
{
    if (!box_has_setting(box, "pause_at_expiry") || box->pause == PAUSE_REQUEST ||
        box->phase != BOX_RUNNING || !box_guest_can_answer(box))
        return false;
    want(box, PAUSE_REQUEST, "ttl");
    store_commit(&(struct err){0});
    return true;
}

int box_pause_outcome(const struct box *box, bool paused, struct err *e)
{
    if (box->reason || box->phase == BOX_FAILED)
        return box_check_running(box, e);
    if (box->pause_failure.kind) {
        *e = box->pause_failure;
        return -1;
    }
    bool is_overruled = paused != (box->pause != PAUSE_NONE);
    return !box->restart && (is_overruled || (!box->pausing && rests_as(box, wanted_rest(box))));
}

void box_note_activity(struct box *box)
{
    box->active_at = clock_steady_ms();
    if (box->pause == PAUSE_IDLE && !box->reason)
        want(box, PAUSE_NONE, "call");
}

struct stream *box_open_thawed(struct box *box, enum guest_op op, struct slice fields,
                               struct task *owner, struct err *e)
{
    if (stand_in_channel(box))
        return stream_open(stand_in_channel(box), op, fields, owner, e);
    if ((box->phase != BOX_RUNNING || box->reason || box->stopped) && box_check_running(box, e) < 0)
        return NULL;
    struct stream *s = stream_open(box->channel, op, fields, owner, e);
    if (s)
        s->thaws = true;
    return s;
}

bool box_is_frozen(const struct box *box)
{
    return box->pausing || box->snapshots_under_way || (box->machine && box->machine->rest);
}

void box_drop_pausing(struct box *box)
{
    chore_release(box->pausing);
    box->pausing = NULL;
}

static void hear_chore(struct box *box)
{
    if (!box->pausing || !box->pausing->outcome)
        return;
    bool has_failed = box->pausing->outcome < 0 && box->phase == BOX_RUNNING;
    if (has_failed) {
        box->pause_failure = box->pausing->failure;
        box->pause_retry_at = clock_steady_ms() + RETRY_MS;
        log_line("box %s: %s", box->id, box->pause_failure.cause);
    }
    /* The record must not say that a running box is paused. A thaw is tried until it works. */
    if (has_failed && box->pause && !box->machine->rest) {
        json_object_del(box->settings, "pause_at_expiry"); /* or it would never end */
        want(box, PAUSE_NONE, "failure");
    }
    /* Restoring it again and again would only fail in the same way. */
    if (has_failed && !box->pause && box->machine->rest == REST_ON_DISK) {
        box->to_disk = true;
        want(box, PAUSE_REQUEST, "failure");
    }
    if (has_failed && box->to_disk && box->machine->rest == REST_PAUSED) {
        box->to_disk = false;
        box_save(box);
    }
    box_drop_pausing(box);
    door_follow_pause(box);
    bell_ring(&box->changed);
}

/* Returns when the box will have been idle for long enough, or 0. */
static int64_t follow_activity(struct box *box)
{
    int64_t idle = duration_at(box->settings, "idle");
    int64_t used_at = channel_used_at(box->channel);
    if (used_at == INT64_MAX)
        machine_stir(box->machine);
    if (!idle || box->phase != BOX_RUNNING || box->reason)
        return 0;
    bool is_linked = box->door.linked_through && box->door.linked_through == gate_generation();
    bool is_busy = used_at == INT64_MAX || !LIST_EMPTY(&box->processes) || is_linked;
    if (is_busy)
        box_note_activity(box);
    if (is_busy || box->pause)
        return 0;
    int64_t idle_at = (int64_t)max_u64(used_at, box->active_at) + idle;
    if (clock_steady_ms() < idle_at)
        return idle_at;
    want(box, PAUSE_IDLE, "idle");
    return 0;
}

int64_t box_pause_step(struct box *box)
{
    hear_chore(box);
    int64_t idle_at = follow_activity(box);
    bool must_thaw = !box->stopped && channel_must_thaw(box->channel);
    enum rest rest = must_thaw ? REST_NONE : wanted_rest(box);
    if (box->pausing || box->phase < BOX_RUNNING || box->phase > BOX_SAVING_OUT ||
        !box_guest_can_answer(box) || rests_as(box, rest))
        return idle_at;
    /* After a stop, its processes must not find their secrets missing. */
    if (!rest && !box->reason && leases_are_resuming(&box->door))
        return idle_at;
    if (clock_steady_ms() < box->pause_retry_at)
        return box->pause_retry_at;
    box->pausing = chore_set_rest(box->machine, rest, &box->task);
    return idle_at;
}
