/* A box's task: adopting it, and watching over it until there is a reason for it to end. */
#include "daemon/core/box.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/door/leases.h"
#include "daemon/core/events.h"
#include "daemon/core/memory/intake.h"
#include "daemon/core/process.h"
#include "daemon/core/stops/hold.h"
#include "daemon/store/store.h"
#include "policy/compile.h"

/* The machine's own deadline is a little later, so that a daemon can end the box in good order. */
static const int64_t DEADLINE_GRACE = SECONDS(1);
/* Only a daemon can pause it then, so there is time for a busy one, or the next. */
static const int64_t PAUSE_GRACE = SECONDS(60);
static const int64_t ADOPTION_PATIENCE = SECONDS(20);
static const int64_t DEATH_PATIENCE = SECONDS(2);
static const int64_t HOLD_PATIENCE = SECONDS(10);
static const int64_t CLOCK_CHECK = SECONDS(60);

static void note_hit(struct box *box, const char *limit, uint64_t before, uint64_t now)
{
    if (now > before)
        events_add(
            box, "limit.hit", box_usage_source(box, limit),
            json_pack("{s:s,s:I}", "limit", limit, "value", (json_int_t)box_limit(box, limit)));
}

static void note_usage(struct box *box)
{
    if (box->revived || box->machine->state == MACHINE_STARTING || !box->machine->enforced)
        return;
    struct usage before = box->usage;
    const struct usage *now = &box->machine->usage;
    box->usage = *now;
    usage_history_add(&box->history, now, clock_wall_ms());
    if (now->oom_kills > before.oom_kills)
        box->last_oom_at = clock_steady_ms();
    note_hit(box, "memory", before.oom_kills, now->oom_kills);
    note_hit(box, "pids", before.pids_hits, now->pids_hits);
    note_hit(box, "disk", before.disk_hits, now->disk_hits);
    if (now->oom_kills > before.oom_kills || now->pids_hits > before.pids_hits ||
        now->disk_hits > before.disk_hits)
        box_save(box);
    bell_ring(&box->changed);
}

void box_pass_on_deadline(struct box *box)
{
    machine_set_deadline(
        box->machine,
        box->expires_at + (box_has_setting(box, "pause_at_expiry") ? PAUSE_GRACE : DEADLINE_GRACE));
}

void box_begin_running(struct box *box)
{
    box_request_free(box->request);
    box->request = NULL;
    box->active_at = box->running_since = clock_steady_ms();
    box_enter_phase(box, BOX_RUNNING, 0);
}

/* Silence says nothing about a distant box, so it is waited for until it is no longer wanted. */
static bool is_worth_waiting_for(struct box *box)
{
    const struct backend *backend = box_backend(box);
    if (!backend->is_distant)
        return !box_lost_patience(box);
    if (box_lost_patience(box) || backend->trouble()) {
        box->patience_ends = 0;
        bell_ring(&live_boxes_changed);
    }
    return box->patience_ends || (!box->reason && clock_wall_ms() < box->expires_at);
}

static bool await_adoption(struct box *box)
{
    if (box->machine->state == MACHINE_STARTING && is_worth_waiting_for(box))
        return false;
    /* In the middle of a restart, there is no telling which guest this is or what it was told. */
    if (box->machine->state == MACHINE_RUNNING && !box->restart) {
        box->channel = channel_open(fd_take(&box->machine->control_fd), slice_str(""), &box->task);
        /* The last daemon may have stored a new deadline and died before passing it on. */
        box_pass_on_deadline(box);
    }
    if (box->channel && !box->reason)
        events_add(box, "box.adopted", SOURCE_HOST, json_object());
    door_adopt(box);
    if (box->stopped)
        leases_suspend(&box->door);
    intake_adopt(box);
    processes_adopt(box);
    box->hold_ends = box_has_setting(box, "ephemeral") ? clock_steady_ms() + HOLD_PATIENCE : 0;
    box_begin_running(box);
    if (box->restart && !box->reason)
        box_resume_restart(box);
    return true;
}

/* The machine's last figures come after the guest has gone, and may tell why it went. */
static void await_death(struct box *box)
{
    if (!box->patience_ends)
        box->patience_ends = clock_steady_ms() + DEATH_PATIENCE;
    if (box->machine->state == MACHINE_RUNNING && !box_lost_patience(box))
        return;
    if (box_just_had_oom(box))
        box_die(box, REASON_OOM, "the box's memory limit left no room even for its guest");
    else if (box->channel || !box_has_setting(box, "persistent"))
        box_die(box, REASON_INFRASTRUCTURE, box_cause_of_death(box));
    else
        box_die(box, REASON_INFRASTRUCTURE, "the box's processes were gone, as after a reboot");
}

static bool expire(struct box *box)
{
    if (clock_wall_ms() < box->expires_at || box_pause_at_expiry(box))
        return false;
    events_add(box, "limit.hit", SOURCE_HOST,
               json_pack("{s:s,s:O}", "limit", "ttl", "value",
                         json_object_get(json_object_get(box->settings, "limits"), "ttl")));
    box_end(box, REASON_EXPIRED,
            box->channel || box->restart
                ? NULL
                : "no daemon was running then, so its commands' output, and any "
                  "earlier result, are lost");
    return true;
}

static void watch_over(struct box *box)
{
    if (box_has_setting(box, "end_with_main") && box->main && box->main->result && !box->stopped)
        box_end(box, json_text_at(box->main->result, "reason", REASON_EXITED), NULL);
    else if (expire(box))
        return;
    else if (channel_state(box->channel) == CHANNEL_BROKEN)
        box_die(box, REASON_INFRASTRUCTURE, channel_fault(box->channel));
    else if (channel_state(box->channel) == CHANNEL_CLOSED || box->machine->state == MACHINE_DEAD)
        await_death(box);
    else if (box->hold_ends && !box->stopped && clock_steady_ms() >= box->hold_ends)
        box_end(box, REASON_STOPPED, "its client has gone");
    else
        box_start_due_main(box);
}

static bool advance(struct box *box)
{
    if (box->phase == BOX_ADOPTING)
        return await_adoption(box);
    /* Even an ending box must first know which machine is its own. */
    if (box->successor)
        return box_replace_step(box);
    if (box->reason)
        return !box->snapshots_under_way && box_end_step(box);
    if (box->stopped && hold_step(box))
        return true;
    if (box->phase == BOX_FAILED)
        return expire(box);
    if (box->phase == BOX_REPLACING)
        return expire(box) || box_replace_step(box);
    if (box->phase < BOX_RUNNING)
        return box_start_step(box);
    watch_over(box);
    return box->reason || box->phase != BOX_RUNNING;
}

/* The wall clock can jump, as after a suspend, so it is looked at now and then: for all boxes at
 * the same moment, which takes one wake-up. */
static void set_alarm(struct box *box, int64_t idle_at)
{
    int64_t now = clock_steady_ms(), wait = CLOCK_CHECK - now % CLOCK_CHECK;
    bool may_expire = box->created && !box->reason && !box->successor &&
                      (box->phase >= BOX_STARTING_MAIN || box->phase <= BOX_REPLACING);
    const int64_t times[] = {
        box->snapshots_under_way ? 0 : box->patience_ends,
        box->reason || box->stopped ? 0 : box->hold_ends,
        may_expire ? now + box->expires_at - clock_wall_ms() : 0,
        idle_at,
    };
    for (size_t i = 0; i < ARRAY_LEN(times); i++)
        if (times[i] && times[i] - now < wait)
            wait = times[i] > now ? times[i] - now : 1;
    task_wake_in(&box->task, wait);
}

static void box_step(void *context)
{
    AUTO_BOX struct box *box = box_reference(context);
    note_usage(box);
    while (box->phase != BOX_ENDED && advance(box))
        continue;
    if (box->phase != BOX_ENDED)
        set_alarm(box, box_pause_step(box));
}

/* The list holds a reference until the box has ended. */
void box_bring_to_life(struct box *box, enum box_phase phase, int64_t patience)
{
    task_init(&box->task, box_step, box_reference(box));
    LIST_INSERT_HEAD(&live_boxes, box, link);
    box_enter_phase(box, phase, patience);
    task_wake(&box->task);
}

void box_adopt(const json_t *record)
{
    AUTO_BOX struct box *box = box_from_record(record);
    struct err e;
    const struct tier *tier = tier_of(box->settings, &e);
    if (!tier)
        return;
    box_bring_to_life(box, BOX_ADOPTING, ADOPTION_PATIENCE);
    box->machine = machine_adopt(tier, box->id, box->enforced, &box->task);
    if (!box->created) {
        err_set(&e, &ERR_INTERNAL, "the daemon died while the box started");
        box_fail_start(box, &e);
    }
}

int box_renew(struct box *box, int64_t ttl, const json_t *manifest, struct err *e)
{
    if (box_check_alive(box, e) < 0 || box_check_not_stopped(box, e) < 0 ||
        backend_check_ttl(box_backend(box), ttl, e) < 0)
        return -1;
    if (ttl > policy_longest_ttl(manifest)) {
        err_set(e, &ERR_FORBIDDEN, "the manifest's ceiling allows a ttl of at most %s",
                units_duration(policy_longest_ttl(manifest)).text);
        return err_remedy(e, "Ask for less, or have the ceiling raised.");
    }
    int64_t before = box->expires_at;
    box->expires_at = clock_wall_ms() + ttl;
    box_save(box);
    events_add(box, "box.renewed", SOURCE_HOST,
               json_pack("{s:s}", "expires_at", clock_format(box->expires_at).text));
    if (store_commit(e) < 0) {
        box->expires_at = before;
        return -1;
    }
    json_object_set_new(json_object_get(box->settings, "limits"), "ttl",
                        json_thousandths((uint64_t)ttl));
    box_save(box);
    box_pass_on_deadline(box);
    task_wake(&box->task);
    return 0;
}

void box_hold(struct box *box, const void *holder)
{
    box->holder = holder;
    box->hold_ends = 0;
}

void boxes_let_go(const void *holder)
{
    struct box *box;
    LIST_FOREACH (box, &live_boxes, link) {
        if (box->holder != holder)
            continue;
        box->holder = NULL;
        /* One that is kept for inspection ends when the stop is lifted. */
        if (box->stopped)
            box->hold_ends = clock_steady_ms();
        else
            box_end(box, REASON_STOPPED, "its client has gone");
    }
}
