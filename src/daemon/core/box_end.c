/* A box from the moment it has a reason to end. The guest is asked for what is worth keeping, but
 * is given only so long: the host's part never depends on it. */
#include "daemon/core/box.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/backstop.h"
#include "daemon/core/door/change.h"
#include "daemon/core/door/leases.h"
#include "daemon/core/events.h"
#include "daemon/core/keepsakes.h"
#include "daemon/core/process.h"
#include "daemon/core/projects/projects.h"
#include "daemon/core/stops/stand_in.h"

static const int64_t BRIEF_PATIENCE =
    300; /* when nothing would be lost but a command's last words */
static const int64_t SAVING_PATIENCE = SECONDS(15);

/* A guest that has run the box's commands is waited for only so often; then a fresh one is used. */
enum { MOST_WAITS_FOR_OUT = 4 };

/* What follows cannot be undone, so the record comes first. If it cannot be written, the box must
 * end all the same: that may be the only way to free the disk. */
static void save_now(const struct box *box)
{
    struct err e;
    box_save(box);
    store_commit(&e);
}

static void set_detail(struct box *box, const char *detail)
{
    AUTO_BUF struct buf text = {.max = KIB(8)};
    text_repair_utf8(&text, slice_str(detail));
    mem_drop(&box->detail);
    box->detail = mem_strdup(buf_str(&text));
}

void box_end(struct box *box, const char *reason, const char *detail)
{
    if (box->reason)
        return;
    box->reason = mem_strdup(reason);
    if (detail)
        set_detail(box, detail);
    /* Nobody has been told of a box that never came up. */
    box->forgotten = box->forgotten || !box->created;
    box_save(box);
    task_wake(&box->task);
}

void box_forget(struct box *box)
{
    box->forgotten = true;
    box_end(box, REASON_STOPPED, NULL);
    if (box->phase == BOX_ENDED)
        keepsake_remove_out(box);
    box_save(box);
    task_wake(&box->task);
}

static bool wants_output(const struct box *box)
{
    return box->main && box->main->run == box->runs && !box->forgotten &&
           !box_has_setting(box, "ephemeral");
}

static bool wants_out(const struct box *box)
{
    return (box->out == OUT_PENDING && !box->forgotten) || project_is_unsaved(box);
}

/* The machine must not end itself while it is being waited for. */
static void wait_in_phase(struct box *box, enum box_phase phase, int64_t patience)
{
    box_enter_phase(box, phase, patience);
    machine_set_deadline(box->machine, clock_wall_ms() + patience + SECONDS(1));
}

static void hang_up(struct box *box)
{
    door_close(box);
    stream_release(&box->errand);
    keepsake_drop(&box->keepsake);
    channel_free(box->channel);
    box->channel = NULL;
    processes_settle(box);
}

/* The launcher would revoke secrets in any case, but could then not say how that went. */
static void await_retiring(struct box *box)
{
    if (leases_are_retiring(&box->door))
        return;
    box_enter_phase(box, BOX_DESTROYING, 0);
    machine_destroy(box->machine);
}

static void begin_destroying(struct box *box)
{
    hang_up(box);
    save_now(box);
    if (leases_are_retiring(&box->door)) {
        machine_set_deadline(box->machine, 1);
        box_enter_phase(box, BOX_RETIRING, 0);
    }
    await_retiring(box);
}

static void lose_out(struct box *box, const char *why)
{
    AUTO_FREE char *detail = mem_format("/out could not be saved: %s", why);
    project_lose(box, why);
    if (box->out == OUT_PENDING) {
        set_detail(box, detail);
        box->out = OUT_LOST;
    }
    begin_destroying(box);
}

static void begin_clearing(struct box *box)
{
    hang_up(box);
    box->pause = PAUSE_NONE; /* that is not for the fresh guest */
    box_enter_phase(box, BOX_CLEARING, SAVING_PATIENCE);
    machine_set_deadline(box->machine, 1);
}

static void begin_saving_out(struct box *box)
{
    struct err e;
    door_close(box);
    keepsake_drop(&box->keepsake);
    if (!wants_out(box)) {
        begin_destroying(box);
    } else if (!box_guest_can_answer(box)) {
        begin_clearing(box);
    } else {
        wait_in_phase(box, BOX_SAVING_OUT, SAVING_PATIENCE);
        box->keepsake = keepsake_fetch_out(box, &e);
        if (!box->keepsake)
            lose_out(box, e.cause);
    }
}

static void begin_saving_output(struct box *box)
{
    struct err e;
    /* Not before its commands are dead, or they might first fail for want of a network. */
    door_close(box);
    if (wants_output(box) && box_guest_can_answer(box))
        box->keepsake = keepsake_fetch_output(box, &e);
    if (box->keepsake)
        wait_in_phase(box, BOX_SAVING_OUTPUT, SAVING_PATIENCE);
    else
        begin_saving_out(box);
}

/* What a stop has frozen does not run again, unless its files would go with its processes. */
static bool must_stay_frozen(const struct box *box)
{
    const json_t *limits = json_object_get(box->settings, "limits");
    return box->stopped && box->machine->rest && !box_backend(box)->is_distant &&
           !json_is_true(json_object_get(limits, "disk_in_memory"));
}

static void begin_stopping(struct box *box)
{
    struct err e;
    if (must_stay_frozen(box)) {
        (wants_out(box) ? begin_clearing : begin_destroying)(box);
        return;
    }
    bool saves = wants_output(box) || wants_out(box);
    if (!box->created || !box_guest_can_answer(box) ||
        (!saves && (box->pause || LIST_EMPTY(&box->processes)))) {
        begin_saving_out(box);
        return;
    }
    box->pause = PAUSE_NONE; /* the guest has what is to be saved */
    save_now(box);
    wait_in_phase(box, BOX_STOPPING, saves ? SAVING_PATIENCE : BRIEF_PATIENCE);
    box->errand = stream_open(box->channel, GUEST_STOP_ALL, slice_str(""), &box->task, &e);
    backstop_kill(box, box->errand, 1);
}

static void await_stop(struct box *box)
{
    bool stopped = box->errand && box->errand->closed && LIST_EMPTY(&box->processes);
    if (stopped || !box_guest_can_answer(box))
        begin_saving_output(box);
    else if ((box_lost_patience(box) || !box->errand) && wants_out(box))
        begin_clearing(box);
    else if (box_lost_patience(box) || !box->errand)
        begin_destroying(box);
}

static void await_output(struct box *box)
{
    struct err e;
    if (keepsake_step(box->keepsake, &e) != 0 || box_lost_patience(box) || !wants_output(box))
        begin_saving_out(box);
}

static void await_clearing(struct box *box)
{
    if (box->machine->state != MACHINE_DEAD) {
        if (box_lost_patience(box))
            lose_out(box, "the box would not stop");
        return;
    }
    const struct tier *tier = box->machine->tier;
    if (tier->backend->is_distant) {
        lose_out(box, box->machine->failure.cause);
        return;
    }
    int64_t patience = tier->walls == WALLS_NAMESPACES ? SAVING_PATIENCE : tier->start_patience;
    AUTO_FREE struct launch_spec *spec = mem_zalloc(sizeof *spec);
    slice_to_str(slice_str(box->id), spec->id, sizeof spec->id);
    const json_t *limits = json_object_get(box->settings, "limits");
    spec->limits = (struct launch_limits){
        .millicpus = 1000,
        .memory = box_limit(box, "memory"),
        .disk = box_limit(box, "disk"),
        .pids = box_limit(box, "pids"),
        .disk_in_memory = json_is_true(json_object_get(limits, "disk_in_memory")),
    };
    spec->deadline = clock_wall_ms() + patience;
    spec->walls = tier->walls;
    spec->emulated = box_has_setting(box, "emulated");
    spec->root = box_has_setting(box, "root");
    spec->revive = box->revived = true;
    box_drop_pausing(box);
    machine_release(box->machine);
    box->machine = machine_start(tier, spec, box->image, &box->task);
    box_enter_phase(box, BOX_REVIVING, patience);
}

static void await_revival(struct box *box)
{
    if (box->machine->state == MACHINE_RUNNING) {
        AUTO_BUF struct buf settings = {.max = FRAME_MAX_PAYLOAD};
        AUTO_FREE struct launch_spec *spec = mem_zalloc(sizeof *spec);
        spec->walls = box->machine->tier->walls;
        spec->root = box_has_setting(box, "root");
        spec->limits = (struct launch_limits){.memory = MIB(64), .pids = box_limit(box, "pids")};
        box_request_put_guest_settings(spec, box->settings, box->image, &settings);
        box->channel =
            channel_open(fd_take(&box->machine->control_fd), buf_slice(&settings), &box->task);
        begin_saving_out(box);
    } else if (box->machine->state == MACHINE_DEAD) {
        lose_out(box, box->machine->failure.cause);
    } else if (box_lost_patience(box)) {
        lose_out(box, "its files could not be opened in time");
    }
}

static void await_out(struct box *box)
{
    struct err e;
    int outcome = keepsake_step(box->keepsake, &e);
    if (outcome == 0 && box_lost_patience(box) && keepsake_has_progressed(box->keepsake) &&
        (box->revived || ++box->waits_for_out < MOST_WAITS_FOR_OUT)) {
        wait_in_phase(box, BOX_SAVING_OUT, SAVING_PATIENCE);
    } else if (outcome > 0 || !wants_out(box)) {
        begin_destroying(box);
    } else if (outcome < 0 || box_lost_patience(box)) {
        bool guest_failed = outcome == 0 || !box_guest_can_answer(box) || box->culled;
        if (guest_failed && !box->revived)
            begin_clearing(box);
        else
            lose_out(box, outcome < 0 ? e.cause : "the guest does not answer");
    }
}

static void finish(struct box *box)
{
    box->left_behind = box->machine->state == MACHINE_LEFT_BEHIND;
    if (box->left_behind)
        set_detail(box, box->machine->failure.cause);
    box_drop_pausing(box);
    machine_release(box->machine);
    box->machine = NULL;
    box_conclude_restart(box);
    box_shred_request(box);
    door_release(box);
    change_release(&box->first_grants);
    box_request_free(box->request);
    box->request = NULL;
    process_drop(&box->main);
    box->ended_at = clock_wall_ms();
    if (box->created)
        events_add(box, "box.ended", SOURCE_HOST,
                   json_pack("{s:s,s:s*}", "reason", box->reason, "detail", box->detail));
    if (box->forgotten)
        keepsake_remove_out(box);
    box_enter_phase(box, BOX_ENDED, 0);
    project_box_ended(box);
    box_save(box);
    task_drop(&box->task);
    LIST_REMOVE(box, link);
    box_drop(&box);
}

bool box_end_step(struct box *box)
{
    enum box_phase before = box->phase;
    switch (box->phase) {
    case BOX_STOPPING:
        await_stop(box);
        break;
    case BOX_SAVING_OUTPUT:
        await_output(box);
        break;
    case BOX_CLEARING:
        await_clearing(box);
        break;
    case BOX_REVIVING:
        await_revival(box);
        break;
    case BOX_SAVING_OUT:
        await_out(box);
        break;
    case BOX_RETIRING:
        await_retiring(box);
        break;
    case BOX_DESTROYING:
        if (box->machine->state >= MACHINE_DESTROYED && door_is_closed(&box->door) &&
            !stand_in_exists(box))
            finish(box);
        break;
    default:
        begin_stopping(box);
    }
    return box->phase != before;
}
