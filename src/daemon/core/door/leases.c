#include "daemon/core/door/leases.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/core/door/secrets.h"
#include "daemon/core/events.h"
#include "daemon/tier/launcher.h"

#include <stdlib.h>
#include <string.h>

/* The launcher gives each command far less, but may have several to run. */
static const int64_t CALL_PATIENCE = SECONDS(150);
static const int64_t SHORTEST_RETRY = 250, LONGEST_RETRY = SECONDS(30);
/* The wall clock can jump, as after a suspend, so it is looked at now and then. */
static const int64_t CLOCK_CHECK = SECONDS(5);

/* As a `renew_at`. */
static const int64_t AT_ONCE = 1;

enum lease_op { MINT, SUSPEND, RETIRE };

struct lease_call {
    LIST_ENTRY(lease_call) listed;
    struct box *box;
    char *name;
    json_t *entry; /* of the box's secrets, or of its `retiring` */
    enum lease_op op;
    bool is_lost; /* the process that held the command is gone */
    struct link link;
    int64_t asked_at, patience_ends; /* on the wall clock, and on the steady one */
};

static const char *handle_of(const json_t *entry)
{
    return json_text_at(entry, "command", NULL);
}

static struct lease_call *call_new(struct box *box, enum lease_op op, const char *name,
                                   json_t *entry)
{
    struct lease_call *call = mem_zalloc(sizeof *call);
    *call = (struct lease_call){
        .box = box,
        .name = mem_strdup(name),
        .entry = json_incref(entry),
        .op = op,
        .link.fd = -1,
        .asked_at = clock_wall_ms(),
        .patience_ends = clock_steady_ms() + CALL_PATIENCE,
    };
    AUTO_BUF struct buf fields = {.max = KIB(1)};
    msg_put_str(&fields, LF_BOX, box->id);
    msg_put_str(&fields, LF_HANDLE, handle_of(entry));
    if (op == MINT && json_object_get(entry, "copy_of"))
        msg_put_str(&fields, LF_COPY_OF, json_text_at(entry, "copy_of", ""));
    msg_put_u64(&fields, LF_PERSISTENT, box_has_setting(box, "persistent"));
    msg_put_u64(&fields, LF_RUNS, box->runs);
    if (box_backend(box)->is_distant)
        msg_put_u64(&fields, LF_DEADLINE,
                    max_u64(box->expires_at, clock_wall_ms()) + CALL_PATIENCE);
    if (op == SUSPEND)
        msg_put_u64(&fields, LF_PAUSED, true);
    struct err e;
    if (link_open(&call->link, op == MINT ? LAUNCHER_MINT : LAUNCHER_RETIRE, buf_slice(&fields),
                  &box->door.task, &e) < 0)
        log_line("%s", e.cause); /* it then fails as one that gets no answer */
    return call;
}

struct lease_call *lease_mint(struct box *box, const char *name, json_t *entry)
{
    return call_new(box, MINT, name, entry);
}

void lease_drop(struct lease_call **pointer)
{
    struct lease_call *call = *pointer;
    *pointer = NULL;
    if (!call)
        return;
    link_close(&call->link);
    json_decref(call->entry);
    free(call->name);
    free(call);
}

static void add_event(const struct lease_call *call, const char *type, json_t *data)
{
    json_object_set_new(data, "name", json_string(call->name));
    events_add(call->box, type, SOURCE_HOST, data);
}

/* The value was made after it was asked for, so its lifetime counted from then errs on the safe
 * side. */
static int accept_value(const struct lease_call *call, struct slice answer, struct err *e)
{
    struct slice value = msg_get(answer, LF_VALUE);
    int64_t lifetime = (int64_t)min_u64(msg_get_u64(answer, LF_LIFETIME, 0), DAYS(365));
    if (secret_check_value(call->name, value, e) < 0)
        return -1;
    int64_t expires_at = call->asked_at + lifetime;
    int64_t renew_at =
        (int64_t)max_u64(call->asked_at + lifetime / 2, clock_wall_ms() + SHORTEST_RETRY);
    json_object_del(call->entry, "copy_of");
    json_object_update_new(call->entry,
                           json_pack("{s:s%,s:I,s:I}", "value", value.ptr, value.len, "expires_at",
                                     (json_int_t)expires_at, "renew_at", (json_int_t)renew_at));
    add_event(call, "secret.minted",
              json_pack("{s:s}", "expires_at", clock_format(expires_at).text));
    return 0;
}

static int accept_answer(const struct lease_call *call, struct slice answer, struct err *e)
{
    json_int_t revoked = (json_int_t)(msg_get_u64(answer, LF_REVOKED, 0) & INT32_MAX);
    if (revoked)
        add_event(call, "secret.revoked", json_pack("{s:I}", "count", revoked));
    if (msg_get_err(answer, e) < 0)
        return -1;
    return call->op == MINT ? accept_value(call, answer, e) : 0;
}

int lease_outcome(struct lease_call *call, struct err *e)
{
    struct slice answer = {0};
    int heard = link_receive(&call->link, &answer, NULL);
    if (heard == 0 && clock_steady_ms() < call->patience_ends)
        return 0;
    if (call->op == MINT)
        json_object_del(call->entry, "suspended");
    struct err why;
    if (heard <= 0)
        err_set(&why, &ERR_SECRET, "the launcher did not answer");
    else if (accept_answer(call, answer, &why) == 0)
        return 1;
    call->is_lost = why.kind == &ERR_FORBIDDEN;
    const char *action = call->op == MINT ? "mint" : "revoke";
    add_event(
        call, "secret.failed",
        json_pack("{s:s,s:o}", "action", action, "message", json_lossy(slice_str(why.cause))));
    err_set(e, &ERR_SECRET, "cannot %s the secret %s: %s", action, call->name, why.cause);
    return err_remedy(e, "%s", why.remedy);
}

const char *leases_find_unminted(json_t *secrets)
{
    const char *name;
    const json_t *entry;
    json_object_foreach (secrets, name, entry)
        if (handle_of(entry) && !json_object_get(entry, "renew_at"))
            return name;
    return NULL;
}

static bool is_listed(const json_t *retiring, const char *handle)
{
    for (size_t i = 0; i < json_array_size(retiring); i++)
        if (strcmp(handle_of(json_array_get(retiring, i)), handle) == 0)
            return true;
    return false;
}

static void unlist(json_t *retiring, const char *handle)
{
    for (size_t i = json_array_size(retiring); i-- > 0;)
        if (strcmp(handle_of(json_array_get(retiring, i)), handle) == 0)
            json_array_remove(retiring, i);
}

void leases_retire(struct door *door, json_t *former, json_t *kept)
{
    const char *name;
    const json_t *entry;
    json_object_foreach (former, name, entry) {
        if (handle_of(entry) && !is_listed(door->retiring, handle_of(entry)))
            json_array_append_new(
                door->retiring, json_pack("{s:s,s:s}", "name", name, "command", handle_of(entry)));
    }
    json_object_foreach (kept, name, entry)
        if (handle_of(entry))
            unlist(door->retiring, handle_of(entry));
    task_wake(&door->task);
}

void leases_end(struct box *box)
{
    leases_retire(&box->door, box->door.grants.secrets, NULL);
}

void leases_forget_values(struct door *door)
{
    const char *name;
    json_t *entry;
    json_object_foreach (door->grants.secrets, name, entry) {
        if (!handle_of(entry))
            continue;
        json_object_del(entry, "value");
        json_object_del(entry, "expires_at");
        json_object_del(entry, "renew_at");
    }
}

void lease_try_later(struct lease_call *call, const struct err *why)
{
    AUTO_FREE char *text =
        mem_format("the secret %s has no value: its host command was held in memory, and is gone. "
                   "Give it again with `hutch allow %s --secret %s@HOST`",
                   call->name, call->box->id, call->name);
    box_warn(call->box, call->is_lost ? text : why->cause);
    json_object_set_new(call->entry, "renew_at",
                        json_integer(call->is_lost ? BOX_NEVER : clock_wall_ms() + SHORTEST_RETRY));
}

void leases_suspend(struct door *door)
{
    const char *name;
    json_t *entry;
    json_object_foreach (door->grants.secrets, name, entry)
        json_object_del(entry, "suspended");
}

static bool is_to_be_suspended(const json_t *entry)
{
    return handle_of(entry) && !json_object_get(entry, "suspended");
}

bool leases_are_suspended(const struct door *door)
{
    const char *name;
    const json_t *entry;
    json_object_foreach (door->grants.secrets, name, entry)
        if (is_to_be_suspended(entry))
            return false;
    return LIST_EMPTY(&door->calls) && !leases_are_retiring(door);
}

bool leases_are_resuming(const struct door *door)
{
    const char *name;
    const json_t *entry;
    json_object_foreach (door->grants.secrets, name, entry)
        if (json_object_get(entry, "suspended") && json_integer_at(entry, "renew_at") == AT_ONCE)
            return true;
    return false;
}

bool leases_are_retiring(const struct door *door)
{
    return json_array_size(door->retiring) ||
           (door->state != DOOR_OPEN && !LIST_EMPTY(&door->calls));
}

static void save(struct box *box)
{
    struct err e;
    if (box->door.state == DOOR_OPEN && door_seal(box, &box->door.grants, &e) < 0)
        log_line("%s", e.cause);
}

static void conclude_retiring(struct lease_call *call, const struct err *failure)
{
    unlist(call->box->door.retiring, handle_of(call->entry));
    if (failure) {
        box_warn(call->box, failure->cause);
        box_save(call->box);
    }
}

static void conclude_suspension(struct lease_call *call, const struct err *failure)
{
    if (json_object_del(call->entry, "value") == 0)
        json_object_set_new(call->entry, "renew_at", json_integer(AT_ONCE));
    json_object_del(call->entry, "expires_at");
    json_object_set_new(call->entry, "suspended", json_true());
    if (failure) {
        box_warn(call->box, failure->cause);
        box_save(call->box);
    }
}

static void conclude_renewal(struct lease_call *call, const struct err *failure)
{
    if (!failure) {
        door_publish(&call->box->door);
        return;
    }
    /* Ever sooner as the value runs out, and ever later once it has. */
    int64_t now = clock_wall_ms(), apart = llabs(json_integer_at(call->entry, "expires_at") - now);
    uint64_t pause = min_u64(max_u64(apart / 2, SHORTEST_RETRY), LONGEST_RETRY);
    json_object_set_new(call->entry, "renew_at", json_integer(now + (int64_t)pause));
}

static void hear_calls(struct box *box)
{
    static void (*const conclusions[])(struct lease_call *, const struct err *) = {
        [MINT] = conclude_renewal, [SUSPEND] = conclude_suspension, [RETIRE] = conclude_retiring};
    for (struct lease_call *call = LIST_FIRST(&box->door.calls), *next; call; call = next) {
        next = LIST_NEXT(call, listed);
        struct err e;
        int outcome = lease_outcome(call, &e);
        if (outcome == 0)
            continue;
        conclusions[call->op](call, outcome < 0 ? &e : NULL);
        LIST_REMOVE(call, listed);
        lease_drop(&call);
        save(box);
        task_wake(&box->door.task);
        task_wake(&box->task);
    }
}

static void call_unless_called(struct box *box, enum lease_op op, const char *name, json_t *entry)
{
    struct lease_call *call;
    LIST_FOREACH (call, &box->door.calls, listed)
        if (call->entry == entry)
            return;
    call = call_new(box, op, name, entry);
    LIST_INSERT_HEAD(&box->door.calls, call, listed);
}

int64_t leases_step(struct box *box, bool may_retire)
{
    struct door *door = &box->door;
    hear_calls(box);
    for (size_t i = 0; may_retire && i < json_array_size(door->retiring); i++) {
        json_t *entry = json_array_get(door->retiring, i);
        call_unless_called(box, RETIRE, json_text_at(entry, "name", ""), entry);
    }
    uint64_t wait = INT64_MAX;
    const char *name;
    json_t *entry, *secrets = door->state == DOOR_OPEN ? door->grants.secrets : NULL;
    json_object_foreach (secrets, name, entry)
        if (box->stopped && is_to_be_suspended(entry))
            call_unless_called(box, SUSPEND, name, entry);
    json_t *renewable = box->stopped || door->unplugged ? NULL : secrets;
    json_object_foreach (renewable, name, entry) {
        int64_t left = json_integer_at(entry, "renew_at") - clock_wall_ms();
        if (!json_object_get(entry, "renew_at"))
            continue;
        if (left <= 0)
            call_unless_called(box, MINT, name, entry);
        else
            wait = min_u64(wait, min_u64(left, CLOCK_CHECK));
    }
    return (int64_t)(LIST_EMPTY(&door->calls) ? wait : min_u64(wait, CLOCK_CHECK));
}
