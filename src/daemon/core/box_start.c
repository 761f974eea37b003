/* A box from its request, or from its new machine, until it runs. */
#include "daemon/core/box.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "daemon/core/door/change.h"
#include "daemon/core/events.h"
#include "daemon/core/image_use.h"
#include "daemon/core/inputs.h"
#include "daemon/core/process.h"
#include "daemon/core/projects/projects.h"
#include "daemon/core/snapshots/heritage.h"
#include "daemon/store/store.h"

#include <string.h>

static const int64_t GUEST_PATIENCE = SECONDS(20);
static const int64_t FILLING_PATIENCE = SECONDS(1800);
static const int64_t SIBLING_PATIENCE = HOURS(1);

void box_fail_start(struct box *box, const struct err *why)
{
    if (box->restart) {
        box_fail_restart(box, why);
        return;
    }
    box->failure = *why;
    box->forgotten = true;
    box_end(box, REASON_INFRASTRUCTURE, why->cause);
}

static void note_enforcement(struct box *box)
{
    json_object_update(box->enforced, box->machine->enforced);
    json_object_set_new(box->enforced, "emulated", json_boolean(box_has_setting(box, "emulated")));
    if (box->machine->warning)
        box_warn(box, box->machine->warning);
    const char *live_mounts = "none";
    const json_t *mounts = json_object_get(box->settings, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        bool writable = json_is_true(json_object_get(mount, "writable"));
        if (!json_is_true(json_object_get(mount, "live")))
            continue;
        AUTO_FREE char *text = mem_format(
            writable ? "%s is a live, writable mount: the box can change those files on the "
                       "host, leave ones that the host may run, and reach any socket there"
                     : "%s is a live mount: the box can reach any socket there",
            json_text_at(mount, "target", "one path"));
        box_warn(box, text);
        if (strcmp(live_mounts, "writable") != 0)
            live_mounts = writable ? "writable" : "read-only";
    }
    json_object_set_new(box->enforced, "live_mounts", json_string(live_mounts));
}

static void begin_grants(struct box *box)
{
    box->first_grants = change_begin(box, box->restart ? CHANGE_AGAIN : CHANGE_FIRST, NULL, NULL,
                                     &box->task, &(struct err){0});
}

/* What an image says is known only once it has been fetched. It goes first, so that its working
 * directory counts, and the box's own variables win. */
static void learn_image(struct box *box)
{
    if (!box->machine->image_config || json_object_get(box->image, "config"))
        return;
    json_t *image = json_copy(box->image);
    json_object_set(image, "config", box->machine->image_config);
    json_decref(box->image);
    box->image = image;
    struct buf *settings = &box->request->guest_settings, all = {.max = settings->max};
    image_use_put_settings(image, json_object_get(box->settings, "project"), &all);
    buf_append(&all, settings->data, settings->len);
    buf_free(settings);
    *settings = all;
}

static void greet(struct box *box)
{
    struct box_request *request = box->request;
    learn_image(box);
    if (request->spec.with_memory)
        heritage_put_greeting(box, &request->guest_settings);
    if (request->guest_settings.overflowed) {
        struct err e;
        err_set(&e, &ERR_TOO_LARGE, "the box's environment leaves no room to name its commands");
        box_fail_start(box, &e);
        return;
    }
    note_enforcement(box);
    box->channel = channel_open(fd_take(&box->machine->control_fd),
                                buf_slice(&request->guest_settings), &box->task);
    (box->restart ? door_plug : door_open)(box);
    /* The gate must not meet a restored guest that still has its parent's connections. */
    if (request->spec.with_memory)
        door_await_greeting(&box->door);
    else
        begin_grants(box);
    box_enter_phase(box, BOX_GREETING, box_patience(box, GUEST_PATIENCE));
}

static void await_launch(struct box *box)
{
    struct err e;
    if (box->machine->state == MACHINE_DEAD) {
        box_fail_start(box, &box->machine->failure);
    } else if (box->machine->state == MACHINE_RUNNING) {
        greet(box);
    } else if (box_lost_patience(box)) {
        err_set(&e, &ERR_INTERNAL, "the box did not start in time");
        box_fail_start(box, &e);
    }
}

static void await_greeting(struct box *box)
{
    struct err e;
    enum channel_state state = channel_state(box->channel);
    if (state == CHANNEL_OPEN) {
        if (!box->first_grants)
            begin_grants(box);
        box_enter_phase(box, BOX_OPENING_DOOR, 0); /* each of its steps has a limit */
    } else if (state != CHANNEL_GREETING || box_lost_patience(box)) {
        err_set(&e, &ERR_GUEST, "the box did not come up: %s",
                state == CHANNEL_GREETING ? "the guest does not answer" : box_cause_of_death(box));
        box_fail_start(box, &e);
    }
}

/* The machine must not end itself while it is being waited for. */
static void wait_in_phase(struct box *box, enum box_phase phase, int64_t patience)
{
    box_enter_phase(box, phase, patience);
    machine_set_deadline(box->machine, clock_wall_ms() + patience + GUEST_PATIENCE);
}

static void await_door(struct box *box)
{
    struct err e;
    int outcome = change_outcome(box->first_grants, &e);
    if (outcome == 0)
        return;
    change_release(&box->first_grants);
    if (!box->restart && outcome < 0) {
        box_fail_start(box, &e);
    } else if (!box->restart) {
        wait_in_phase(box, BOX_FILLING, FILLING_PATIENCE);
    } else {
        /* A box whose door is shut is still of more use than one that is down. */
        if (outcome < 0 && box_guest_can_answer(box))
            box_warn(box, e.cause);
        box_conclude_restart(box);
        box_begin_running(box);
        box_start_due_main(box);
    }
}

static void warn_of_host_commands(struct box *box)
{
    const char *name;
    const json_t *source;
    json_object_foreach (box->door.grants.sources, name, source) {
        if (strcmp(json_string_value(source), "command") != 0)
            continue;
        AUTO_FREE char *text = mem_format("the secret %s comes from a host command, which is held "
                                          "in memory and will not survive a reboot",
                                          name);
        box_warn(box, text);
    }
}

void box_declare_created(struct box *box)
{
    if (box_has_setting(box, "persistent"))
        warn_of_host_commands(box);
    /* The ttl counts from here, however long the start took. */
    box->expires_at = box->request->ttl ? clock_wall_ms() + box->request->ttl : BOX_NEVER;
    box_pass_on_deadline(box);
    box->created = true;
    box_save(box);
    json_t *data = json_copy(box->settings);
    static const char *const elsewhere[] = {"id", "session", "workflow", "principal"};
    for (size_t i = 0; i < ARRAY_LEN(elsewhere); i++)
        json_object_del(data, elsewhere[i]);
    json_object_set(data, "enforced", box->enforced);
    json_object_update_new(data, door_describe(&box->door));
    events_add_traced(box, EVENT_BOX_CREATED, &box->request->trace, data);
    heritage_claim(box);
    box_enter_phase(box, BOX_STARTING_MAIN, box_patience(box, GUEST_PATIENCE));
    task_wake(&box->task);
}

static int start_main(struct box *box, struct err *e)
{
    if (!box->request->has_main)
        return store_commit(e);
    box->main = process_start_main(box, &box->request->main, e);
    return box->main ? 0 : -1;
}

static void await_filling(struct box *box)
{
    struct err e;
    int outcome = inputs_step(box, &e);
    if (outcome > 0)
        outcome = project_start_step(box, box->request->fills_project, &e);
    if (outcome == 0 && box_lost_patience(box))
        outcome = err_set(&e, &ERR_GUEST, "the box's inputs and project were not in place in time");
    if (outcome > 0 && box->request->spec.origin == ORIGIN_FORK) {
        wait_in_phase(box, BOX_AWAITING_SIBLINGS, SIBLING_PATIENCE);
    } else if (outcome > 0) {
        box_declare_created(box);
        outcome = start_main(box, &e);
    }
    if (outcome < 0)
        box_fail_start(box, &e);
}

static void await_siblings(struct box *box)
{
    struct err e;
    if (box_guest_can_answer(box) && !box_lost_patience(box))
        return;
    err_set(&e, &ERR_GUEST, "the box did not last until the other forks were up");
    box_fail_start(box, &e);
}

static void await_main(struct box *box)
{
    struct err e;
    int outcome = box->main ? process_start_outcome(box->main, &e) : 1;
    if (outcome < 0) {
        box_fail_start(box, &e);
    } else if (outcome > 0 || channel_state(box->channel) != CHANNEL_OPEN ||
               clock_wall_ms() >= box->expires_at || box_lost_patience(box)) {
        /* From here on, what goes wrong is the main process's result. */
        box_begin_running(box);
    }
}

bool box_start_step(struct box *box)
{
    static void (*const steps[BOX_RUNNING])(struct box *) = {
        [BOX_LAUNCHING] = await_launch,           [BOX_GREETING] = await_greeting,
        [BOX_OPENING_DOOR] = await_door,          [BOX_FILLING] = await_filling,
        [BOX_AWAITING_SIBLINGS] = await_siblings, [BOX_STARTING_MAIN] = await_main,
    };
    enum box_phase before = box->phase;
    steps[before](box);
    return box->phase != before || box->reason;
}

void box_launch(struct box *box, struct box_request *request, struct machine *spare)
{
    box->request = request;
    box_bring_to_life(box, BOX_LAUNCHING, request->tier->start_patience);
    /* Until it has come up, this only bounds how long it could outlive a daemon that died. */
    request->spec.deadline = clock_wall_ms() + request->tier->start_patience + GUEST_PATIENCE;
    box->machine =
        spare ? spare : machine_start(request->tier, &request->spec, request->image, &box->task);
    box->machine->owner = &box->task;
    if (spare)
        machine_set_deadline(spare, request->spec.deadline);
}
