#include "daemon/core/stops/hold.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/door/leases.h"
#include "daemon/core/events.h"
#include "daemon/core/stops/stops.h"

static bool says(const json_t *object, const char *member)
{
    return json_is_true(json_object_get(object, member));
}

bool hold_is_owners(const struct box *box)
{
    return says(box->stopped, "by_owner");
}

static void set_deadline(struct box *box, int64_t expires_at)
{
    box->expires_at = expires_at;
    if (box->phase == BOX_RUNNING || box->phase == BOX_STARTING_MAIN)
        box_pass_on_deadline(box);
}

/* Only the owner's stop holds up the ttl, or a key could keep its boxes for ever. */
static void suspend_ttl(struct box *box)
{
    if (box->expires_at >= BOX_NEVER)
        return;
    json_object_set_new(box->stopped, "time_left", json_integer(box->expires_at - clock_wall_ms()));
    set_deadline(box, BOX_NEVER);
}

static void continue_ttl(struct box *box)
{
    if (json_object_get(box->stopped, "time_left"))
        set_deadline(box, clock_wall_ms() + json_integer_at(box->stopped, "time_left"));
    json_object_del(box->stopped, "time_left");
}

static void tell_door(struct box *box)
{
    if (box->door.state == DOOR_OPEN)
        door_publish(&box->door);
}

static void keep(struct box *box, const json_t *stop, const char *cause)
{
    bool freezes = says(stop, "freeze");
    if (!box->stopped) {
        box->stopped = json_object();
        leases_suspend(&box->door);
        tell_door(box);
    }
    json_object_update_new(
        box->stopped, json_pack("{s:O,s:s,s:b,s:b}", "stop", json_object_get(stop, "id"), "cause",
                                cause, "freeze", freezes, "by_owner", stop_is_owners(stop)));
    (stop_is_owners(stop) ? suspend_ttl : continue_ttl)(box);
    if (freezes && box->pause != PAUSE_REQUEST) {
        json_object_set_new(box->stopped, "resumes", json_true());
        box->pause = PAUSE_REQUEST;
    }
}

static void let_go(struct box *box)
{
    continue_ttl(box);
    if (says(box->stopped, "resumes")) {
        box->pause = PAUSE_NONE;
        box->to_disk = false;
    }
    box->pause_failure.kind = NULL;
    box->active_at = clock_steady_ms();
    events_add(box, "box.released", SOURCE_HOST,
               json_pack("{s:O}", "stop", json_object_get(box->stopped, "stop")));
    json_decref(box->stopped);
    box->stopped = NULL;
    tell_door(box);
    if (box->phase == BOX_FAILED && says(box->restart, "halted"))
        box_resume_restart(box);
}

static void apply(struct box *box, const json_t *stop)
{
    AUTO_FREE char *cause = stop_explain(stop);
    bool freezes = says(stop, "freeze"), keeps = freezes || box_has_setting(box, "persistent");
    struct err e;
    if (!box->created) {
        stop_check_new_box(box->settings, &e);
        box_fail_start(box, &e);
        return;
    }
    if (json_equal(json_object_get(box->stopped, "stop"), json_object_get(stop, "id")) &&
        says(box->stopped, "freeze") == freezes)
        return;
    const char *action = freezes ? "frozen" : keeps ? "halted" : "ended";
    events_add(box, "box.stopped", SOURCE_HOST,
               json_pack("{s:O,s:s}", "stop", json_object_get(stop, "id"), "action", action));
    if (keeps)
        keep(box, stop, cause);
    else
        box_end(box, REASON_STOPPED, cause);
}

void hold_follow(struct box *box, const json_t *stop)
{
    if (box->reason || (!stop && !box->stopped))
        return;
    if (stop)
        apply(box, stop);
    else
        let_go(box);
    box_save(box);
    bell_ring(&box->changed);
    bell_ring(&live_boxes_changed);
    bell_ring(&live_families_changed);
    task_wake(&box->task);
}

bool hold_step(struct box *box)
{
    bool freezes = says(box->stopped, "freeze");
    /* A pause that failed is no longer wanted. What cannot be frozen must not run on. */
    bool must_halt = box->phase == BOX_REPLACING ||
                     (box->phase == BOX_RUNNING && (!freezes || box->pause != PAUSE_REQUEST));
    if (!must_halt || box->snapshots_under_way)
        return false;
    struct err why;
    err_set(&why, &ERR_STOPPED, "%s", json_text_at(box->stopped, "cause", ""));
    if (box->phase == BOX_RUNNING && freezes) {
        AUTO_FREE char *text = mem_format("it could not be frozen, so its processes were ended: %s",
                                          box->pause_failure.cause);
        box_warn(box, text);
    }
    if (json_object_get(box->restart, "snapshot"))
        box_fail_restart(box, &why);
    else if (box->restart || box_has_setting(box, "persistent"))
        box_halt(box, &why);
    else
        box_end(box, REASON_STOPPED, why.cause);
    return true;
}

bool hold_is_still(const struct box *box)
{
    if (box->phase == BOX_FAILED)
        return box->machine->state >= MACHINE_DEAD;
    return box->phase == BOX_RUNNING && says(box->stopped, "freeze") && box->machine->rest &&
           !box->pausing;
}

/* With no gate there is no connection, and the next one hears only of the latest. */
static bool door_has_settled(const struct door *door)
{
    return (door->in_force >= door->version && door->ticket.state != TICKET_WAITING) ||
           gate_check(&(struct err){0}) < 0;
}

static bool runs_as_before(const struct box *box)
{
    if (box->phase == BOX_FAILED || box->pause_failure.kind)
        return true;
    return box->phase == BOX_RUNNING && !box->pausing && (box->pause || !box->machine->rest) &&
           door_has_settled(&box->door);
}

bool hold_has_settled(const struct box *box)
{
    if (box->reason)
        return box->phase == BOX_ENDED;
    if (!box->stopped)
        return runs_as_before(box);
    return hold_is_still(box) && STAILQ_EMPTY(&box->door.changes) && door_has_settled(&box->door) &&
           leases_are_suspended(&box->door);
}
