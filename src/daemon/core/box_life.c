/* A box from its request, or its adoption, until there is a reason for it to end. */
#include "daemon/core/box.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/door/change.h"
#include "daemon/core/events.h"
#include "daemon/core/process.h"
#include "daemon/store/store.h"
#include "policy/compile.h"

#include <string.h>

/* The machine's own deadline is a little later, so that a daemon can end the box in good order. */
static const int64_t DEADLINE_GRACE = SECONDS(1);
static const int64_t LAUNCH_PATIENCE = SECONDS(600); /* an input may have to be copied */
static const int64_t GUEST_PATIENCE = SECONDS(20);
static const int64_t DEATH_PATIENCE = SECONDS(2);
static const int64_t HOLD_PATIENCE = SECONDS(10);

static void fail_start(struct box *box, const struct err *why)
{
    box->failure = *why;
    box->forgotten = true;
    box_end(box, REASON_INFRASTRUCTURE, why->cause);
}

static void note_hit(struct box *box, const char *limit, uint64_t before, uint64_t now)
{
    if (now > before)
        events_add(
            box, "limit.hit", SOURCE_HOST,
            json_pack("{s:s,s:I}", "limit", limit, "value", (json_int_t)box_limit(box, limit)));
}

static void note_usage(struct box *box)
{
    if (box->revived || box->machine->state == MACHINE_STARTING || !box->machine->enforced)
        return;
    struct usage before = box->usage;
    const struct usage *now = &box->machine->usage;
    box->usage = *now;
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

static void note_enforcement(struct box *box)
{
    json_object_update(box->enforced, box->machine->enforced);
    if (box->machine->warning)
        box_warn(box, box->machine->warning);
    const char *live_mounts = "none";
    const struct launch_spec *spec = &box->request->spec;
    for (const struct launch_grant *g = spec->grants; g < spec->grants + spec->grant_count; g++) {
        if (!g->live)
            continue;
        AUTO_FREE char *text = mem_format(
            g->writable ? "%s is a live, writable mount: the box can change those files on the "
                          "host, leave ones that the host may run, and reach any socket there"
                        : "%s is a live mount: the box can reach any socket there",
            g->target);
        box_warn(box, text);
        if (strcmp(live_mounts, "writable") != 0)
            live_mounts = g->writable ? "writable" : "read-only";
    }
    json_object_set_new(box->enforced, "live_mounts", json_string(live_mounts));
}

/* These return whether the phase has changed. */
static bool await_launch(struct box *box)
{
    struct err e;
    if (box->machine->state == MACHINE_DEAD) {
        fail_start(box, &box->machine->failure);
    } else if (box->machine->state == MACHINE_RUNNING) {
        note_enforcement(box);
        box->channel = channel_open(fd_take(&box->machine->control_fd),
                                    buf_slice(&box->request->guest_settings), &box->task);
        door_open(box);
        box->first_grants = change_begin(box, CHANGE_FIRST, NULL, &box->task, &e);
        box_enter_phase(box, BOX_GREETING, GUEST_PATIENCE);
    } else if (box_lost_patience(box)) {
        err_set(&e, &ERR_INTERNAL, "the box did not start in time");
        fail_start(box, &e);
    }
    return box->phase != BOX_LAUNCHING;
}

static int declare_created(struct box *box, struct err *e)
{
    /* The ttl counts from here, however long the start took. */
    box->expires_at = clock_wall_ms() + box->request->ttl;
    box->machine->tier->set_deadline(box->machine, box->expires_at + DEADLINE_GRACE);
    box->created = true;
    box_save(box);
    json_t *data = json_copy(box->settings);
    static const char *const elsewhere[] = {"id", "session", "workflow", "principal"};
    for (size_t i = 0; i < ARRAY_LEN(elsewhere); i++)
        json_object_del(data, elsewhere[i]);
    json_object_set(data, "enforced", box->enforced);
    json_object_update_new(data, door_describe(&box->door));
    events_add(box, EVENT_BOX_CREATED, SOURCE_HOST, data);
    if (!box->request->has_main)
        return store_commit(e);
    box->main = process_start(box, &box->request->main, e);
    return box->main ? 0 : -1;
}

static bool await_greeting(struct box *box)
{
    struct err e;
    enum channel_state state = channel_state(box->channel);
    if (state == CHANNEL_GREETING && !box_lost_patience(box))
        return false;
    if (state == CHANNEL_OPEN) {
        box_enter_phase(box, BOX_OPENING_DOOR, 0); /* each of its steps has a limit */
        return true;
    }
    err_set(&e, &ERR_GUEST, "the box did not come up: %s",
            state == CHANNEL_GREETING ? "the guest does not answer" : channel_fault(box->channel));
    fail_start(box, &e);
    return true;
}

static bool await_door(struct box *box)
{
    struct err e;
    int outcome = change_outcome(box->first_grants, &e);
    if (outcome == 0)
        return false;
    change_release(&box->first_grants);
    if (outcome > 0 && declare_created(box, &e) == 0)
        box_enter_phase(box, BOX_STARTING_MAIN, GUEST_PATIENCE);
    else
        fail_start(box, &e);
    return true;
}

static void begin_running(struct box *box)
{
    box_request_free(box->request);
    box->request = NULL;
    box_enter_phase(box, BOX_RUNNING, 0);
}

static bool await_main(struct box *box)
{
    struct err e;
    int outcome = box->main ? process_start_outcome(box->main, &e) : 1;
    if (outcome < 0) {
        fail_start(box, &e);
    } else if (outcome > 0 || channel_state(box->channel) != CHANNEL_OPEN ||
               clock_wall_ms() >= box->expires_at || box_lost_patience(box)) {
        /* From here on, what goes wrong is the main process's result. */
        begin_running(box);
    }
    return box->phase != BOX_STARTING_MAIN;
}

static bool await_adoption(struct box *box)
{
    if (box->machine->state == MACHINE_STARTING && !box_lost_patience(box))
        return false;
    if (box->machine->state == MACHINE_RUNNING) {
        box->channel = channel_open(fd_take(&box->machine->control_fd), slice_str(""), &box->task);
        /* The last daemon may have stored a new deadline and died before passing it on. */
        box->machine->tier->set_deadline(box->machine, box->expires_at + DEADLINE_GRACE);
    }
    if (box->machine->state == MACHINE_RUNNING && !box->reason)
        events_add(box, "box.adopted", SOURCE_HOST, json_object());
    door_adopt(box);
    processes_adopt(box);
    box->hold_ends = box_has_setting(box, "ephemeral") ? clock_steady_ms() + HOLD_PATIENCE : 0;
    begin_running(box);
    return true;
}

/* The machine's last figures come after the guest has gone, and may tell why it went. */
static void end_for_death(struct box *box)
{
    if (!box->patience_ends)
        box->patience_ends = clock_steady_ms() + DEATH_PATIENCE;
    if (box->machine->state == MACHINE_RUNNING && !box_lost_patience(box))
        return;
    if (box_just_had_oom(box))
        box_end(box, REASON_OOM, "the box's memory limit left no room even for its guest");
    else
        box_end(box, REASON_INFRASTRUCTURE, channel_fault(box->channel));
}

static void watch_over(struct box *box)
{
    if (box_has_setting(box, "end_with_main") && box->main && box->main->result) {
        box_end(box, json_text_at(box->main->result, "reason", REASON_EXITED), NULL);
    } else if (clock_wall_ms() >= box->expires_at) {
        events_add(box, "limit.hit", SOURCE_HOST,
                   json_pack("{s:s,s:O}", "limit", "ttl", "value",
                             json_object_get(json_object_get(box->settings, "limits"), "ttl")));
        box_end(box, REASON_EXPIRED,
                box->channel ? NULL
                             : "no daemon was running then, so its commands' output, and any "
                               "earlier result, are lost");
    } else if (channel_state(box->channel) == CHANNEL_BROKEN) {
        box_end(box, REASON_INFRASTRUCTURE, channel_fault(box->channel));
    } else if (channel_state(box->channel) == CHANNEL_CLOSED ||
               box->machine->state == MACHINE_DEAD) {
        end_for_death(box);
    } else if (box->hold_ends && clock_steady_ms() >= box->hold_ends) {
        box_end(box, REASON_STOPPED, "its client has gone");
    }
}

static bool advance(struct box *box)
{
    if (box->phase == BOX_ADOPTING)
        return await_adoption(box);
    if (box->reason)
        return box_end_step(box);
    switch (box->phase) {
    case BOX_LAUNCHING:
        return await_launch(box) || box->reason;
    case BOX_GREETING:
        return await_greeting(box);
    case BOX_OPENING_DOOR:
        return await_door(box);
    case BOX_STARTING_MAIN:
        return await_main(box) || box->reason;
    default:
        watch_over(box);
        return box->reason;
    }
}

/* The wall clock can jump, as after a suspend, so it is looked at now and then. */
static void set_alarm(struct box *box)
{
    int64_t now = clock_steady_ms(), wait = SECONDS(60);
    const int64_t times[] = {
        box->patience_ends,
        box->reason ? 0 : box->hold_ends,
        box->reason || !box->created ? 0 : now + box->expires_at - clock_wall_ms(),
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
        set_alarm(box);
}

/* The list holds a reference until the box has ended. */
static void bring_to_life(struct box *box, enum box_phase phase, int64_t patience)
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
    const struct tier *tier = tier_find(json_text_at(box->settings, "isolation", ""), &e);
    if (!tier)
        return;
    bring_to_life(box, BOX_ADOPTING, GUEST_PATIENCE);
    box->machine = tier->adopt(box->id, &box->task);
    if (!box->created) {
        err_set(&e, &ERR_INTERNAL, "the daemon died while the box started");
        fail_start(box, &e);
    }
}

void box_launch(struct box *box, struct box_request *request)
{
    box->request = request;
    bring_to_life(box, BOX_LAUNCHING, LAUNCH_PATIENCE);
    /* Until it has come up, this only bounds how long it could outlive a daemon that died. */
    request->spec.deadline = clock_wall_ms() + LAUNCH_PATIENCE + GUEST_PATIENCE;
    box->machine = request->tier->start(&request->spec, &box->task);
}

int box_renew(struct box *box, int64_t ttl, const json_t *manifest, struct err *e)
{
    if (box_check_running(box, e) < 0)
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
    box->machine->tier->set_deadline(box->machine, box->expires_at + DEADLINE_GRACE);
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
    LIST_FOREACH (box, &live_boxes, link)
        if (box->holder == holder)
            box_end(box, REASON_STOPPED, "its client has gone");
}
