#include "daemon/core/snapshots/fork.h"

#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/core/snapshots/snapshots.h"
#include "loop/flush.h"

#include <stdlib.h>
#include <string.h>

/* More would only make each guest slower to answer. */
enum { MOST_STARTING = 16 };

struct fork {
    struct box *parent;
    struct fork_plan plan;
    char *key;
    struct task *owner;
    struct listener listener;
    struct snapshot_job *job;
    enum { SNAPSHOTTING, LAUNCHING, CREATED, UNDOING } phase;
    json_t *snapshot; /* the job's */
    struct flush *flush;
    struct err failure;
    size_t launched;
    struct box *children[FORK_MAX_CHILDREN];
};

/* A newline cannot be in a header, so these are apart from the keys of other requests. */
static char *key_of(const struct fork *fork, size_t index)
{
    return fork->key ? mem_format("%s\n%zu", fork->key, index) : NULL;
}

/* 1 if this fork has been made before. */
static int find_earlier(struct fork *fork, struct err *e)
{
    for (size_t i = 0; fork->key && i < fork->plan.count; i++) {
        AUTO_FREE char *key = key_of(fork, i);
        AUTO_JSON json_t *record = store_find_box_by_key(key);
        if (!record)
            continue;
        struct box *child = fork->children[fork->launched++] = box_from_record(record);
        if (strcmp(child->request_digest, fork->plan.digest.text) != 0) {
            err_set(e, &ERR_CONFLICT, "this Idempotency-Key was used for a different request");
            return err_remedy(e, "Use a new key for each new fork.");
        }
        if (!child->created) {
            err_set(e, &ERR_CONFLICT, "a fork with this Idempotency-Key is under way");
            return err_remedy(e, "Try again in a moment.");
        }
    }
    return fork->launched > 0;
}

static int begin(struct fork *fork, const json_t *body, const json_t *manifest, struct task *owner,
                 struct err *e)
{
    fork->phase = CREATED; /* whatever is found is not ours to end */
    int found =
        fork_plan_glance(fork->parent, body, &fork->plan, e) < 0 ? -1 : find_earlier(fork, e);
    if (found != 0)
        return found;
    fork->phase = SNAPSHOTTING;
    if (box_check_alive(fork->parent, e) < 0 ||
        (fork->plan.key && key_check_room(fork->plan.key, fork->plan.count, e) < 0) ||
        fork_plan_read(fork->parent, body, manifest, &fork->plan, e) < 0)
        return -1;
    json_t *draft = snapshot_draft("", NULL, e);
    json_object_del(draft, "name");
    fork->job = draft ? snapshot_take(fork->parent, draft, fork->plan.files_only, owner, e) : NULL;
    return fork->job ? 0 : -1;
}

struct fork *fork_begin(const struct caller *caller, struct box *parent, const json_t *body,
                        const json_t *manifest, const char *key, struct task *owner, struct err *e)
{
    struct fork *fork = mem_zalloc(sizeof *fork);
    fork->parent = box_reference(parent);
    fork->key = key ? mem_strdup(key) : NULL;
    fork->owner = owner;
    fork->plan.key = key_reference(caller->key);
    bell_listen(&live_boxes_changed, &fork->listener, owner);
    if (begin(fork, body, manifest, owner, e) >= 0)
        return fork;
    fork_release(fork);
    return NULL;
}

static int launch_next(struct fork *fork, struct err *e)
{
    AUTO_FREE char *key = key_of(fork, fork->launched);
    AUTO_JSON json_t *rival = key ? store_find_box_by_key(key) : NULL;
    if (rival)
        return err_set(e, &ERR_CONFLICT, "another fork has this Idempotency-Key");
    struct box_request *request = fork_plan_request(&fork->plan, fork->parent, fork->launched, e);
    if (!request)
        return -1;
    box_request_set_origin(request, ORIGIN_FORK, fork->snapshot);
    if (box_request_fit_origin(request, e) < 0) {
        box_request_free(request);
        return -1;
    }
    struct box *child = box_create(request, key, e);
    if (!child)
        return -1;
    fork->children[fork->launched++] = child;
    /* The parent may have ended meanwhile, and what it has spent still counts. */
    if (door_raise_used(&child->door, fork->parent->door.used, false))
        store_put_traffic(child->id, child->door.used);
    return 0;
}

static int declare_created(struct fork *fork, struct err *e)
{
    /* Or a revoke that has been confirmed would be undone in the children. */
    if (!json_equal(fork->parent->door.grants.revision, fork->plan.grants.revision)) {
        err_set(e, &ERR_CONFLICT, "the grants of box %s changed while it was being forked",
                fork->parent->id);
        return err_remedy(e, "Fork it again.");
    }
    json_t *ids = json_array();
    for (size_t i = 0; i < fork->launched; i++) {
        box_declare_created(fork->children[i]);
        json_array_append_new(ids, json_string(fork->children[i]->id));
    }
    events_add(fork->parent, "box.forked", SOURCE_HOST, json_pack("{s:o}", "children", ids));
    if (store_commit(e) < 0)
        return -1;
    fork->phase = CREATED;
    return 0;
}

static int launch(struct fork *fork, struct err *e)
{
    size_t starting = 0;
    for (size_t i = 0; i < fork->launched; i++) {
        const struct box *child = fork->children[i];
        if (child->failure.kind) {
            *e = child->failure;
            return -1;
        }
        if (child->reason)
            return box_check_alive(child, e);
        starting += child->phase != BOX_AWAITING_SIBLINGS;
    }
    for (; fork->launched < fork->plan.count && starting < MOST_STARTING; starting++)
        if (launch_next(fork, e) < 0)
            return -1;
    return starting ? 0 : declare_created(fork, e);
}

static void undo(struct fork *fork)
{
    for (size_t i = 0; i < fork->launched; i++)
        box_forget(fork->children[i]);
    fork->phase = UNDOING;
}

static bool have_reached(const struct fork *fork, enum box_phase phase)
{
    for (size_t i = 0; i < fork->launched; i++)
        if (fork->children[i]->phase < phase && !fork->children[i]->restart)
            return false;
    return true;
}

/* Without its record, a persistent box's files would be swept away after a power cut. */
static int await_durability(struct fork *fork, struct err *e)
{
    if (!box_has_setting(fork->children[0], "persistent"))
        return 1;
    if (!fork->flush)
        fork->flush = store_flush(fork->owner, e);
    return fork->flush ? flush_outcome(fork->flush, e) : -1;
}

static json_t *describe(const struct fork *fork)
{
    json_t *boxes = json_array();
    for (size_t i = 0; i < fork->launched; i++)
        json_array_append_new(boxes, box_describe(fork->children[i]));
    return json_pack("{s:s,s:b,s:o}", "parent", fork->parent->id, "processes",
                     box_has_setting(fork->children[0], "resumed"), "boxes", boxes);
}

int fork_step(struct fork *fork, json_t **result, struct err *e)
{
    if (fork->phase == SNAPSHOTTING) {
        int outcome = snapshot_job_outcome(fork->job, &fork->snapshot, e);
        if (outcome <= 0)
            return outcome;
        fork->phase = LAUNCHING;
    }
    if (fork->phase == LAUNCHING && launch(fork, &fork->failure) < 0)
        undo(fork);
    int durable = fork->phase == CREATED ? await_durability(fork, &fork->failure) : 0;
    bool is_repeat = !fork->job;
    if (durable < 0 && !is_repeat)
        undo(fork);
    if (fork->phase == UNDOING ? have_reached(fork, BOX_ENDED) : durable < 0) {
        *e = fork->failure;
        return -1;
    }
    if (durable <= 0 || !have_reached(fork, BOX_RUNNING))
        return 0;
    *result = describe(fork);
    return 1;
}

void fork_release(void *context)
{
    struct fork *fork = context;
    if (!fork)
        return;
    if (fork->phase == LAUNCHING)
        undo(fork);
    for (size_t i = 0; i < fork->launched; i++)
        box_drop(&fork->children[i]);
    snapshot_job_release(fork->job);
    flush_release(&fork->flush);
    listener_drop(&fork->listener);
    fork_plan_free(&fork->plan);
    box_drop(&fork->parent);
    free(fork->key);
    free(fork);
}
