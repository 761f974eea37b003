#include "daemon/core/door/change.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/access/key_grants.h"
#include "daemon/core/door/environment.h"
#include "daemon/core/door/leases.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/door/placing.h"
#include "daemon/core/door/swap.h"

#include <stdlib.h>

enum { MAX_WAITING = 64 };

struct change {
    STAILQ_ENTRY(change) link;
    enum change_kind kind;
    enum { PLANNING, MINTING, PLACING, APPLYING, UNDOING, RETIRING, OVER } phase;
    struct task *owner; /* NULL once released */
    bool is_furnished;  /* already */
    json_t *request;
    struct key *key;
    struct grants spare; /* the next until they are stored, and from then on the former */
    struct link manifest;
    struct lease_call *mint;
    struct placing *placing;
    uint64_t version;
    int64_t published_at;
    struct err failure;
};

struct change *change_begin(struct box *box, enum change_kind kind, json_t *request,
                            struct key *key, struct task *owner, struct err *e)
{
    size_t waiting = 0;
    struct change *c;
    if ((kind == CHANGE_ALLOW && box_check_running(box, e) < 0) ||
        (kind == CHANGE_REVOKE && box_check_alive(box, e) < 0))
        return NULL;
    STAILQ_FOREACH(c, &box->door.changes, link)
    waiting++;
    if (waiting >= MAX_WAITING && kind != CHANGE_AGAIN) {
        err_set(e, &ERR_LIMIT, "box %s has %d changes waiting", box->id, MAX_WAITING);
        err_remedy(e, "Wait for them, and give several rules in one request.");
        return NULL;
    }
    c = mem_zalloc(sizeof *c);
    *c = (struct change){.kind = kind,
                         .owner = owner,
                         .request = json_incref(request),
                         .key = key_reference(key),
                         .manifest.fd = -1};
    c->is_furnished = kind < CHANGE_ALLOW && box->request->is_furnished;
    STAILQ_INSERT_TAIL(&box->door.changes, c, link);
    task_wake(&box->door.task);
    return c;
}

/* Each phase returns 0 to wait, 1 when it has moved on, or -1. */
static int make_grants(struct box *box, struct change *c, struct err *e)
{
    const struct door *door = &box->door;
    if (c->kind == CHANGE_FIRST) {
        c->spare = box->request->grants;
        box->request->grants = (struct grants){0};
        return 1;
    }
    /* Without its sealed part, a box's grants cannot be stored again. */
    if (door->cut_off.kind && (c->kind == CHANGE_ALLOW || door->cut_off.kind == &ERR_VAULT)) {
        *e = door->cut_off;
        return -1;
    }
    if (c->kind == CHANGE_AGAIN) {
        grants_copy(&door->grants, &c->spare);
        c->spare.mirrors = c->is_furnished ? NULL : json_incref(c->spare.furnished);
        return 1;
    }
    if (c->kind == CHANGE_REVOKE)
        return grants_narrow(&door->grants, c->request, &c->spare, e) < 0 ? -1 : 1;
    AUTO_JSON json_t *manifest = NULL;
    int fetched = manifest_fetch(&c->manifest, &box->door.task, &manifest, e);
    if (fetched <= 0)
        return fetched;
    if ((c->key ? key_grants_widen(c->key, &door->grants, c->request, manifest, &c->spare, e)
                : grants_widen(&door->grants, c->request, manifest, &c->spare, e)) < 0)
        return -1;
    return environment_check_names(&c->spare, door->own_env, e) < 0 ? -1 : 1;
}

static int plan(struct box *box, struct change *c, struct err *e)
{
    int made = make_grants(box, c, e);
    if (made <= 0)
        return made;
    if (c->kind != CHANGE_REVOKE && c->kind != CHANGE_AGAIN && grants_have_rules(&c->spare) &&
        gate_check(e) < 0)
        return -1;
    const struct grants none = {0}, *before = c->kind < CHANGE_ALLOW ? &none : &box->door.grants;
    c->placing = placing_plan_for(box, c->is_furnished ? &c->spare : before, &c->spare, e);
    c->phase = MINTING;
    return c->placing ? 1 : -1;
}

static int mint(struct box *box, struct change *c, struct err *e)
{
    /* A box that has no machine just now has no values either, and a revoke must not wait. */
    json_t *wanted = c->kind == CHANGE_REVOKE ? NULL : c->spare.secrets;
    for (const char *name; (name = leases_find_unminted(wanted)); lease_drop(&c->mint)) {
        if (!c->mint)
            c->mint = lease_mint(box, name, json_object_get(c->spare.secrets, name));
        int outcome = lease_outcome(c->mint, e);
        if (outcome < 0 && c->kind == CHANGE_AGAIN)
            lease_try_later(c->mint, e);
        else if (outcome <= 0)
            return outcome;
    }
    c->phase = PLACING;
    return c->kind == CHANGE_FIRST && environment_check_request(&c->spare, box->request, e) < 0 ? -1
                                                                                                : 1;
}

static int publish(struct box *box, struct change *c, struct err *e)
{
    /* Listed first, so that it is stored with the change. */
    leases_retire(&box->door, box->door.grants.secrets, c->spare.secrets);
    if (swap_grants(box, &c->spare, e) < 0)
        return -1;
    c->version = door_publish(&box->door);
    c->published_at = clock_steady_ms();
    c->phase = c->phase == PLACING ? APPLYING : UNDOING;
    return 1;
}

static int place(struct box *box, struct change *c, struct err *e)
{
    int outcome = placing_step(c->placing, box, e);
    return outcome <= 0 ? outcome : publish(box, c, e);
}

/* Whichever grants lost, their host commands are done with. */
static int begin_retiring(struct box *box, struct change *c)
{
    leases_retire(&box->door, c->spare.secrets, box->door.grants.secrets);
    c->phase = RETIRING;
    return 1;
}

static int apply(struct box *box, struct change *c, struct err *e)
{
    const struct door *door = &box->door;
    bool is_awaited = c->kind >= CHANGE_ALLOW || grants_have_rules(&door->grants);
    int outcome = is_awaited ? door_await(door, c->version, c->published_at, e) : 1;
    if (outcome == 0)
        return 0;
    /* Whatever else the gate could not do, it has dropped the old grants, as a revoke asks. */
    const struct err *refusal = door->cut_off.kind ? &door->cut_off : &door->refusal;
    if (outcome > 0 && (c->kind == CHANGE_REVOKE || !refusal->kind))
        return begin_retiring(box, c);
    if (outcome > 0)
        *e = *refusal;
    if (c->kind == CHANGE_REVOKE)
        return err_set(e, e->kind, "the revoke is stored, but not confirmed: %s", e->cause);
    c->failure = *e;
    return c->kind < CHANGE_ALLOW ? -1 : publish(box, c, e);
}

static int advance(struct box *box, struct change *c, struct err *e)
{
    switch (c->phase) {
    case PLANNING:
        return plan(box, c, e);
    case MINTING:
        return mint(box, c, e);
    case PLACING:
        return place(box, c, e);
    case APPLYING:
        return apply(box, c, e);
    case UNDOING:
        return door_await(&box->door, c->version, c->published_at, e) ? begin_retiring(box, c) : 0;
    case RETIRING:
    case OVER:
        break;
    }
    c->phase = leases_are_retiring(&box->door) ? RETIRING : OVER;
    return 0;
}

static void finish_first(struct door *door)
{
    struct change *c = STAILQ_FIRST(&door->changes);
    STAILQ_REMOVE_HEAD(&door->changes, link);
    c->phase = OVER;
    json_decrefp(&c->request);
    key_drop(&c->key);
    grants_clear(&c->spare);
    link_close(&c->manifest);
    lease_drop(&c->mint);
    placing_drop(&c->placing);
    if (c->owner)
        task_wake(c->owner);
    else
        free(c);
}

int64_t changes_step(struct box *box)
{
    for (struct change *c; (c = STAILQ_FIRST(&box->door.changes));) {
        struct err e;
        int outcome = advance(box, c, &e);
        if (outcome < 0) {
            c->failure = e;
            begin_retiring(box, c);
        } else if (c->phase == OVER) {
            finish_first(&box->door);
        } else if (outcome == 0) {
            return SECONDS(1); /* each wait has a limit, and none needs to be exact */
        }
    }
    return INT64_MAX;
}

bool changes_can_undo(const struct door *door)
{
    const struct change *c = STAILQ_FIRST(&door->changes);
    return c && c->kind != CHANGE_REVOKE && c->kind != CHANGE_AGAIN && c->phase == APPLYING;
}

void changes_abort(struct box *box)
{
    for (struct change *c; (c = STAILQ_FIRST(&box->door.changes)); finish_first(&box->door)) {
        if (c->phase == RETIRING)
            continue;
        box_check_running(box, &c->failure);
        begin_retiring(box, c);
    }
}

int change_outcome(const struct change *change, struct err *e)
{
    if (change->phase != OVER || !change->failure.kind)
        return change->phase == OVER;
    *e = change->failure;
    return -1;
}

void change_release(struct change **pointer)
{
    struct change *c = *pointer;
    *pointer = NULL;
    if (c && c->phase == OVER)
        free(c);
    else if (c)
        c->owner = NULL;
}
