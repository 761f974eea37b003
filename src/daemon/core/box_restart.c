/* Giving a box a new machine: for a rollback, or because a persistent box has lost its guest.
 *
 * The intent is stored first, and nothing runs in the new machine until it is cleared. So a daemon
 * that finds it can simply do it all again. The tier ends the old machine only once the new files
 * are ready, so until then the box is left as it is. */
#include "daemon/core/box.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/door/change.h"
#include "daemon/core/events.h"
#include "daemon/core/memory/intake.h"
#include "daemon/core/process.h"
#include "daemon/core/snapshots/fit.h"
#include "daemon/core/snapshots/heritage.h"
#include "daemon/store/snapshots.h"
#include "daemon/store/store.h"

#include <string.h>

enum { MOST_QUICK_DEATHS = 5, FIRST_DELAY_MS = 50 };

/* A run that lasts this long shows that the box can run. */
static const int64_t GOOD_RUN = SECONDS(60);
/* Bounds how long a new machine could outlive a daemon that died. */
static const int64_t START_DEADLINE = HOURS(1);

static void hang_up(struct box *box)
{
    change_release(&box->first_grants);
    door_unplug(box);
    channel_free(box->channel);
    box->channel = NULL;
    processes_settle(box);
    box->runs++;
    box->unanswered_stream = 0;
    if (box->pause == PAUSE_IDLE)
        box->pause = PAUSE_NONE;
    box_save(box);
    bell_ring(&box->changed);
}

static void await_turn(struct box *box, int64_t delay)
{
    box_request_free(box->request);
    box->request = NULL;
    box_save(box);
    box_enter_phase(box, BOX_REPLACING, delay);
    task_wake(&box->task);
}

/* The first failure stands. */
static void note_rollback_failure(struct box *box, const struct err *why)
{
    if (box->rollback && !box->rollback->failure.kind)
        box->rollback->failure = *why;
}

static void report_rollback(struct box *box)
{
    if (box->rollback)
        box->rollback->outcome = box->rollback->failure.kind ? -1 : 1;
    box->rollback = NULL;
    bell_ring(&box->changed);
}

static void give_up(struct box *box, const char *cause)
{
    json_object_set_new(box->restart, "failure", json_lossy(slice_str(cause)));
    events_add(box, "box.failed", SOURCE_HOST,
               json_pack("{s:O}", "message", json_object_get(box->restart, "failure")));
    await_turn(box, 0);
    box_enter_phase(box, BOX_FAILED, 0);
    report_rollback(box);
}

static void try_again(struct box *box, const char *cause)
{
    hang_up(box);
    machine_set_deadline(box->machine, 1);
    if (++box->quick_deaths <= MOST_QUICK_DEATHS)
        await_turn(box, box->quick_deaths == 1 ? 0 : FIRST_DELAY_MS << (box->quick_deaths - 2));
    else if (box_has_setting(box, "persistent"))
        give_up(box, cause);
    else
        box_end(box, REASON_INFRASTRUCTURE, cause);
}

void box_die(struct box *box, const char *reason, const char *detail)
{
    if (!box_has_setting(box, "persistent")) {
        box_end(box, reason, detail);
        return;
    }
    if (clock_steady_ms() - box->running_since >= GOOD_RUN)
        box->quick_deaths = 0;
    box->restart = json_pack("{s:s,s:s}", "reason", reason, "cause", detail);
    AUTO_FREE char *cause = mem_format("it keeps dying (%s)", detail);
    try_again(box, cause);
}

void box_halt(struct box *box, const struct err *why)
{
    json_t *cause = json_lossy(slice_str(why->cause));
    if (!box->restart)
        box->restart = json_pack("{s:s,s:O}", "reason", REASON_STOPPED, "cause", cause);
    json_object_update_new(box->restart, json_pack("{s:o,s:b}", "failure", cause, "halted", true));
    hang_up(box);
    machine_set_deadline(box->machine, 1);
    await_turn(box, 0);
    box_enter_phase(box, BOX_FAILED, 0);
    note_rollback_failure(box, why);
    report_rollback(box);
}

void box_resume_restart(struct box *box)
{
    json_object_del(box->restart, "halted");
    json_object_del(box->restart, "failure");
    box->quick_deaths = 0;
    hang_up(box);
    await_turn(box, 0);
}

void box_fail_restart(struct box *box, const struct err *why)
{
    note_rollback_failure(box, why);
    if (json_object_get(box->restart, "snapshot")) {
        const char *name = json_text_at(box->restart, "name", "");
        events_add(
            box, "box.rollback_failed", SOURCE_HOST,
            json_pack("{s:s,s:o}", "snapshot", name, "message", json_lossy(slice_str(why->cause))));
        json_object_set_new(box->restart, "cause", json_sprintf("a rollback to %s failed", name));
    }
    json_object_del(box->restart, "snapshot");
    json_object_del(box->restart, "name");
    if (box->reason)
        return;
    if (box->phase != BOX_REPLACING || !box_guest_can_answer(box)) {
        try_again(box, why->cause);
        return;
    }
    json_decrefp(&box->restart);
    box_save(box);
    box_begin_running(box);
    report_rollback(box);
}

static int start_successor(struct box *box, struct err *e)
{
    AUTO_JSON json_t *body = box_recall_request(box, e);
    box->request = body ? box_request_like(box, box->id, body, e) : NULL;
    if (!box->request)
        return -1;
    struct launch_spec *spec = &box->request->spec;
    spec->origin = ORIGIN_OWN;
    spec->deadline = clock_wall_ms() + START_DEADLINE;
    box->request->is_furnished = !json_is_true(json_object_get(box->restart, "refurnish"));
    if (json_object_get(box->restart, "snapshot")) {
        AUTO_JSON json_t *snapshot =
            store_find_snapshot(json_text_at(box->restart, "snapshot", ""));
        if (!snapshot)
            return err_set(e, &ERR_NO_SNAPSHOT, "the snapshot has been removed");
        box_request_set_origin(box->request, ORIGIN_ROLLBACK, snapshot);
        box->request->files_only = !json_is_true(json_object_get(box->restart, "processes"));
        if (box_request_fit_origin(box->request, e) < 0)
            return -1;
    }
    box->successor = machine_start(box->request->tier, spec, box->image, &box->task);
    return 0;
}

static void succeed(struct box *box, struct machine *successor)
{
    hang_up(box);
    box_drop_pausing(box);
    machine_release(box->machine);
    box->machine = successor;
    box->usage = successor->usage;
    box->oom_kills_explained = 0;
    box->last_oom_at = 0;
    box_enter_phase(box, BOX_LAUNCHING, 0);
}

bool box_replace_step(struct box *box)
{
    struct err e;
    struct machine *successor = box->successor;
    if (!successor) {
        if ((box->patience_ends && !box_lost_patience(box)) || box->snapshots_under_way)
            return false;
        box->patience_ends = 0;
        if (start_successor(box, &e) < 0)
            box_fail_restart(box, &e);
        return true;
    }
    if (successor->state == MACHINE_STARTING)
        return false;
    box->successor = NULL;
    if (successor->state == MACHINE_RUNNING) {
        succeed(box, successor);
    } else {
        e = successor->failure;
        machine_release(successor);
        box_fail_restart(box, &e);
    }
    return true;
}

void box_conclude_restart(struct box *box)
{
    struct err e;
    if (box->reason) {
        box_check_alive(box, &e);
        note_rollback_failure(box, &e);
    } else if (json_object_get(box->restart, "snapshot")) {
        json_t *data = json_pack("{s:O}", "snapshot", json_object_get(box->restart, "name"));
        if (box->request->tier->keeps_processes)
            json_object_set_new(data, "processes", json_boolean(box->request->spec.with_memory));
        events_add(box, "box.rolled_back", SOURCE_HOST, data);
    } else {
        events_add(box, "box.restarted", SOURCE_HOST,
                   json_pack("{s:O}", "cause", json_object_get(box->restart, "cause")));
    }
    if (!box->reason) {
        box->main_is_due = box->request->has_main;
        heritage_claim(box);
    }
    json_decrefp(&box->restart);
    report_rollback(box);
    if (box->reason)
        return;
    box_pass_on_deadline(box);
    box_save(box);
}

/* Not in a box that was paused on request: that would run what its owner has stopped. */
void box_start_due_main(struct box *box)
{
    if (!box->main_is_due || box->pause == PAUSE_REQUEST || box->stopped)
        return;
    box->main_is_due = false;
    box_save(box);
    struct err e;
    AUTO_JSON json_t *body = box_recall_request(box, &e);
    struct box_request *request = body ? box_request_like(box, box->id, body, &e) : NULL;
    if (request && !request->has_main) { /* it was a snapshot's */
        box_request_free(request);
        return;
    }
    process_drop(&box->main);
    box->main = request ? process_start_main(box, &request->main, &e) : NULL;
    box_request_free(request);
    if (box->main)
        return;
    AUTO_FREE char *text = mem_format("its main process was not started again: %s", e.cause);
    box_warn(box, text);
    box_save(box);
}

static int check_kinship(const struct box *box, const json_t *snapshot, struct err *e)
{
    const char *name = json_text_at(snapshot, "name", "");
    const char *tree = json_text_at(json_object_get(snapshot, "image"), "id", "");
    const char *project = json_text_at(box->settings, "project", NULL), *problem = NULL;
    if (!json_object_get(snapshot, "box"))
        problem = "was imported";
    else if (strcmp(tree, json_text_at(box->image, "id", "")) != 0)
        problem = "is of another image";
    else if (project && strcmp(project, json_text_at(snapshot, "project", "")) != 0)
        problem = "is not of the box's project";
    if (!problem)
        return 0;
    err_set(e, &ERR_CONFLICT, "box %s cannot be rolled back to %s, which %s", box->id, name,
            problem);
    return err_remedy(e, "Make a new box from it with `hutch create --image %s`.", name);
}

int box_roll_back(struct box *box, const json_t *snapshot, bool files_only, struct chore *report,
                  struct err *e)
{
    if (box_check_alive(box, e) < 0 || box_check_not_stopped(box, e) < 0 ||
        (box_is_restarting(box) && box_check_running(box, e) < 0))
        return -1;
    if ((box_has_setting(box, "ephemeral") && box_has_setting(box, "main")) ||
        box_has_setting(box, "end_with_main")) {
        err_set(e, &ERR_CONFLICT, "box %s ends with its command, so a rollback would end it",
                box->id);
        return err_remedy(e, "Use a box from `hutch create`, or make one with --image SNAPSHOT.");
    }
    bool resumes = !files_only && json_is_true(json_object_get(snapshot, "processes"));
    if (check_kinship(box, snapshot, e) < 0 || fit_check(snapshot, box->settings, resumes, e) < 0)
        return -1;
    const char *name = json_text_at(snapshot, "name", "");
    AUTO_JSON json_t *furnishing = grants_furnishing(&box->door.grants);
    intake_inherit(box, snapshot);
    json_decref(box->restart);
    box->restart =
        json_pack("{s:s,s:o,s:O,s:s,s:b,s:b}", "reason", REASON_STOPPED, "cause",
                  json_sprintf("the box was rolled back to %s", name), "snapshot",
                  json_object_get(snapshot, "id"), "name", name, "processes", resumes, "refurnish",
                  !json_equal(furnishing, json_object_get(snapshot, "furnishing")));
    box->quick_deaths = 0;
    await_turn(box, 0);
    if (store_commit(e) < 0) {
        box_fail_restart(box, e);
        return -1;
    }
    box->rollback = report;
    return 0;
}
