/* A door from its box's start, or its adoption, until the gate's last word on it. */
#include "daemon/core/door/door.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/door/change.h"
#include "daemon/core/door/leases.h"
#include "daemon/core/door/vault.h"
#include "daemon/core/events.h"
#include "policy/compile.h"

#include <string.h>

/* Long enough for a gate that does not answer to be replaced. */
static const int64_t GATE_PATIENCE = SECONDS(45);
/* A box that could reach nothing has no more to report than denials. */
static const int64_t BRIEF_PATIENCE = SECONDS(1);

struct bell doors_changed;

static void note_in_force(struct door *door, uint64_t version)
{
    door->in_force = max_u64(door->in_force, version);
    bell_ring(&doors_changed);
}

static void report_loss(struct box *box, const struct err *why)
{
    log_line("box %s has no network: %s", box->id, why->cause);
    events_add(box, "network.lost", SOURCE_HOST,
               json_pack("{s:o}", "message", json_lossy(slice_str(why->cause))));
}

void door_cut_off(struct box *box, const struct err *why)
{
    box->door.cut_off = *why;
    report_loss(box, why);
    box_warn(box, why->cause);
    box_save(box);
    task_wake(&box->door.task);
}

static void leave_out_grants(json_t *message)
{
    json_t *nothing = policy_compile(&(struct policy_inputs){0}, &(struct err){0});
    json_t *revision = grants_hash(nothing);
    json_object_update_new(message, json_pack("{s:o,s:o,s:{},s:{}}", "policy", nothing, "revision",
                                              revision, "secrets", "upstream"));
}

static json_t *compose(struct box *box, bool attaching)
{
    const struct door *door = &box->door;
    const struct grants *grants = &door->grants;
    bool has_upstream = grants->upstream && grants_have_rules(grants);
    json_t *message = json_pack("{s:s,s:s,s:O,s:O,s:o,s:o}", "op", attaching ? "attach" : "update",
                                "box", box->id, "policy", grants->policy, "revision",
                                grants->revision, "secrets", grants_values(grants), "upstream",
                                has_upstream ? json_incref(grants->upstream) : json_object());
    if (door->told_shut)
        leave_out_grants(message);
    json_object_set_new(message, "budget", budget_for_gate(box));
    if (door->told_paused)
        json_object_set_new(message, "paused", json_true());
    if (attaching)
        json_object_update_new(message,
                               json_pack("{s:s?,s:s,s:s,s:s,s:s,s:b,s:O}", "name", box->name,
                                         "family", box->family, "session", box->session, "workflow",
                                         box->workflow, "principal", box->principal, "fresh",
                                         door->fresh && !door->is_restored, "used", door->used));
    return message;
}

static void hear_answer(struct box *box)
{
    struct door *door = &box->door;
    if (door->ticket.state != TICKET_DONE && door->ticket.state != TICKET_FAILED)
        return;
    door->refusal = door->ticket.failure;
    if (door->ticket.state == TICKET_FAILED && !door->cut_off.kind && !changes_can_undo(door))
        report_loss(box, &door->refusal);
    ticket_drop(&door->ticket);
    note_in_force(door, door->sent);
}

static void tell_gate(struct box *box)
{
    struct door *door = &box->door;
    uint64_t generation = gate_generation();
    /* Attaching resets every connection, also those that need no grant. */
    bool is_shut = box->stopped;
    bool attaching = door->generation != generation || door->fresh || door->told_shut != is_shut;
    if (door->cut_off.kind || door->fd < 0) {
        note_in_force(door, door->version);
        return;
    }
    if (door->is_restored && channel_state(box->channel) == CHANNEL_GREETING)
        return;
    if (!generation || !door->version || door->ticket.state == TICKET_WAITING ||
        (!attaching && door->sent == door->version))
        return;
    struct err e;
    if (grants_have_rules(&door->grants) && gate_send_keys(&e) < 0)
        log_line("%s", e.cause); /* the gate then refuses what needs them */
    if (attaching)
        door_pool_spend(box);
    door->told_paused = box->machine->rest;
    door->told_shut = is_shut;
    gate_send(compose(box, attaching), attaching ? door->fd : -1, &door->ticket, &door->task);
    door->generation = generation;
    door->sent = door->version;
    door->fresh = false;
}

static void note_confinement(struct box *box)
{
    const char *confinement = gate_confinement(),
               *known = json_text_at(box->enforced, "gate", NULL);
    if (box->door.fd < 0 || (known && (!confinement || strcmp(known, confinement) == 0)))
        return;
    json_object_set_new(box->enforced, "gate", json_string(confinement ? confinement : "none"));
    if (box->created)
        box_save(box);
}

/* Returns how soon the door must be looked at again. */
static int64_t await_last_report(struct door *door)
{
    int64_t left = door->patience_ends - clock_steady_ms();
    if (door->ticket.state == TICKET_WAITING && left > 0)
        return left;
    ticket_drop(&door->ticket);
    note_in_force(door, door->version);
    return INT64_MAX;
}

static void door_step(void *context)
{
    struct box *box = context;
    struct door *door = &box->door;
    uint64_t wait = INT64_MAX;
    if (door->state == DOOR_OPEN) {
        note_confinement(box);
        hear_answer(box);
        wait = changes_step(box);
    }
    wait = min_u64(wait, leases_step(box, !changes_can_undo(door)));
    if (door->state == DOOR_OPEN)
        tell_gate(box);
    else
        wait = min_u64(wait, await_last_report(door));
    if (door->state == DOOR_CLOSING && door->ticket.state == TICKET_UNUSED &&
        !leases_are_retiring(door)) {
        door->state = DOOR_CLOSED;
        task_wake(&box->task);
    }
    if (door->in_force < door->store_version) {
        bell_ring(&doors_changed); /* those who wait have no alarm of their own */
        wait = min_u64(wait, SECONDS(1));
    }
    task_wake_in(&door->task, wait == INT64_MAX ? -1 : (int64_t)wait);
}

void door_open(struct box *box)
{
    struct door *door = &box->door;
    door->state = DOOR_OPEN;
    door->fd = fd_take(&box->machine->door_fd);
    door->fresh = true;
    door->retiring = json_array();
    door->shells = json_object();
    door->env_version = 1;
    STAILQ_INIT(&door->changes);
    budget_open(box);
    task_init(&door->task, door_step, box);
    bell_listen(&gate_changed, &door->gate_listener, &door->task);
    task_wake(&door->task);
}

void door_adopt(struct box *box)
{
    struct door *door = &box->door;
    door_open(box);
    door->fresh = false;
    struct err e;
    if (strcmp(json_text_at(box->enforced, "network", ""), "loopback") == 0) {
        err_set(&door->cut_off, &ERR_UNSUPPORTED, "box %s was made by a hutch without a network",
                box->id);
        err_remedy(&door->cut_off, "Make a new box.");
        fd_drop(&door->fd);
    } else if (door_unseal(box, &e) < 0 ||
               (grants_have_rules(&door->grants) && !vault_authority(&e))) {
        err_set(&e, &ERR_VAULT, "box %s has no network: %s", box->id, e.cause);
        err_remedy(&e, "Put the right file back, and run `hutch daemon stop`.");
        door_cut_off(box, &e);
    }
    if (!box->reason)
        door_publish(door);
}

static void detach(struct box *box)
{
    struct door *door = &box->door;
    ticket_drop(&door->ticket);
    if (door->generation && door->generation == gate_generation())
        gate_send(json_pack("{s:s,s:s}", "op", "detach", "box", box->id), -1, &door->ticket,
                  &door->task);
    fd_drop(&door->fd);
    task_wake(&door->task);
}

void door_unplug(struct box *box)
{
    struct door *door = &box->door;
    if (door->state != DOOR_OPEN || door->unplugged)
        return;
    door->unplugged = true;
    door->linked_through = 0;
    leases_forget_values(door);
    json_object_clear(door->shells);
    detach(box);
}

void door_plug(struct box *box)
{
    struct door *door = &box->door;
    door->fd = fd_take(&box->machine->door_fd);
    door->fresh = true;
    door->unplugged = door->misreported = door->is_restored = false;
    door->refusal.kind = NULL;
    if (door->cut_off.kind != &ERR_VAULT)
        door->cut_off.kind = NULL;
    task_wake(&door->task);
}

void door_await_greeting(struct door *door)
{
    door->is_restored = true;
}

void door_follow_pause(struct box *box)
{
    struct door *door = &box->door;
    if (door->state == DOOR_OPEN && door->told_paused && !box->machine->rest)
        door_publish(door);
}

void door_close(struct box *box)
{
    struct door *door = &box->door;
    if (door->state != DOOR_OPEN)
        return;
    door->state = DOOR_CLOSING;
    changes_abort(box);
    leases_end(box);
    detach(box);
    bool had_rules = grants_have_rules(&door->grants) || json_object_size(door->used);
    door->patience_ends = clock_steady_ms() + (had_rules ? GATE_PATIENCE : BRIEF_PATIENCE);
}

bool door_is_closed(const struct door *door)
{
    return door->state == DOOR_UNUSED || door->state == DOOR_CLOSED;
}

void door_release(struct box *box)
{
    struct door *door = &box->door;
    door_shred(box);
    door_leave_spend(box);
    budget_close(box);
    listener_drop(&door->gate_listener);
    task_drop(&door->task);
    json_decrefp(&door->retiring);
    json_decrefp(&door->shells);
    json_decrefp(&door->grants.secrets);
    json_decrefp(&door->grants.upstream);
    json_decrefp(&door->grants.furnished);
}

uint64_t door_publish(struct door *door)
{
    task_wake(&door->task);
    return ++door->version;
}

int door_await(const struct door *door, uint64_t version, int64_t since, struct err *e)
{
    if (door->in_force >= version || door->cut_off.kind)
        return 1;
    if (clock_steady_ms() - since >= GATE_PATIENCE)
        return err_set(e, &ERR_GATE, "the gate does not answer");
    return gate_check(e);
}

static bool uses_stored(const struct door *door, const char *stored)
{
    bool found = false;
    const char *name;
    const json_t *entry;
    json_object_foreach (door->grants.secrets, name, entry)
        found = found || strcmp(json_text_at(entry, "store", ""), stored) == 0;
    return found;
}

void doors_follow_store(const char *name)
{
    struct box *box;
    LIST_FOREACH (box, &live_boxes, link) {
        struct door *door = &box->door;
        if (door->version && !door_is_closed(door) && uses_stored(door, name))
            door->store_version = door_publish(door);
        else if (door->version > 1) /* the gate may still hold it from the version before */
            door->store_version = door->version;
    }
}

int doors_await_store(int64_t since, struct err *e)
{
    int outcome = 1;
    for (const struct box *box = LIST_FIRST(&live_boxes); box && outcome > 0;
         box = LIST_NEXT(box, link))
        outcome = door_await(&box->door, box->door.store_version, since, e);
    if (outcome < 0)
        err_set(e, e->kind, "the store is changed, but running boxes may not be: %s", e->cause);
    return outcome;
}
