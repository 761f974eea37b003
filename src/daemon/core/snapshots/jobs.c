/* Taking and removing snapshots. */
#include "daemon/core/snapshots/snapshots.h"

#include "base/log.h"
#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/core/images/images.h"
#include "daemon/core/memory/intake.h"
#include "daemon/core/snapshots/heritage.h"
#include "daemon/store/snapshots.h"
#include "loop/flush.h"

#include <stdlib.h>

struct snapshot_job {
    struct task task, *owner; /* NULL once released */
    enum { TAKING, FLUSHING, AWAITING_READERS, FORGETTING, OVER } phase;
    json_t *snapshot;
    struct box *box; /* while TAKING */
    struct chore *chore;
    struct flush *flush;
    struct listener readers;
    bool is_temporary; /* and it has files to remove */
    struct err failure;
};

static json_t *holds; /* {ID: how many} */
static struct bell holds_changed;

void snapshot_hold(const char *id)
{
    holds = holds ? holds : json_object();
    json_object_set_new(holds, id, json_integer(json_integer_at(holds, id) + 1));
}

void snapshot_let_go(const char *id)
{
    if (json_integer_at(holds, id) > 1) {
        json_object_set_new(holds, id, json_integer(json_integer_at(holds, id) - 1));
        return;
    }
    json_object_del(holds, id);
    bell_ring(&holds_changed);
}

static const char *id_of(const struct snapshot_job *job)
{
    return json_text_at(job->snapshot, "id", "");
}

/* False while it is under way. */
static bool hear_chore(struct snapshot_job *job)
{
    if (!job->chore->outcome)
        return false;
    if (job->chore->outcome < 0)
        job->failure = job->chore->failure;
    json_object_update(job->snapshot, job->chore->facts);
    chore_release(job->chore);
    job->chore = NULL;
    job->phase = OVER;
    return true;
}

static void await_taking(struct snapshot_job *job)
{
    if (!hear_chore(job))
        return;
    if (json_is_true(json_object_get(job->snapshot, "processes")))
        heritage_note(job->box, job->snapshot);
    json_object_set_new(job->snapshot, "untrusted", intake_list(job->box));
    if (job->failure.kind) {
        store_delete_snapshot(id_of(job));
    } else if (json_object_get(job->snapshot, "name")) {
        snapshot_save(job->snapshot, "ready");
        events_add(job->box, "snapshot.created", SOURCE_HOST,
                   json_pack("{s:O,s:O}", "snapshot", json_object_get(job->snapshot, "name"),
                             "processes", json_object_get(job->snapshot, "processes")));
        job->flush = store_flush(&job->task, &job->failure);
        job->phase = job->flush ? FLUSHING : OVER;
    } else {
        job->is_temporary = true;
    }
    job->box->snapshots_under_way--;
    task_wake(&job->box->task);
    box_drop(&job->box);
}

static void await_flush(struct snapshot_job *job)
{
    if (flush_outcome(job->flush, &job->failure) == 0)
        return;
    flush_release(&job->flush);
    job->phase = OVER;
}

static void begin_removing(struct snapshot_job *job)
{
    struct err e;
    /* A daemon that died in between must not list what may be half gone. */
    json_object_del(job->snapshot, "name");
    snapshot_save(job->snapshot, "removing");
    store_commit(&e);
    job->is_temporary = false;
    job->phase = AWAITING_READERS;
    bell_listen(&holds_changed, &job->readers, &job->task);
}

static void await_readers(struct snapshot_job *job)
{
    if (json_object_get(holds, id_of(job)))
        return;
    listener_drop(&job->readers);
    /* Even one that is only an image: an import that broke off may have left files. */
    job->chore =
        chore_remove_snapshot(backend_of(job->snapshot) ?: &BACKEND_LOCAL, id_of(job), &job->task);
    job->phase = FORGETTING;
}

static void await_forgetting(struct snapshot_job *job)
{
    if (!hear_chore(job))
        return;
    if (job->failure.kind)
        log_line("cannot remove snapshot %s: %s", id_of(job), job->failure.cause);
    else
        store_delete_snapshot(id_of(job));
    if (!json_object_get(job->snapshot, "box"))
        images_collect();
}

static void job_step(void *context)
{
    struct snapshot_job *job = context;
    if (job->phase == TAKING)
        await_taking(job);
    if (job->phase == FLUSHING)
        await_flush(job);
    if (job->phase == OVER && job->is_temporary && !job->owner)
        begin_removing(job);
    if (job->phase == AWAITING_READERS)
        await_readers(job);
    if (job->phase == FORGETTING)
        await_forgetting(job);
    if (job->phase != OVER)
        return;
    if (job->owner) {
        task_wake(job->owner);
        return;
    }
    task_drop(&job->task);
    json_decref(job->snapshot);
    free(job);
}

static struct snapshot_job *job_new(json_t *snapshot, struct task *owner)
{
    struct snapshot_job *job = mem_zalloc(sizeof *job);
    job->snapshot = json_incref(snapshot);
    job->owner = owner;
    task_init(&job->task, job_step, job);
    task_wake(&job->task);
    return job;
}

bool snapshot_can_keep_processes(const struct box *box)
{
    return box->machine->tier->keeps_processes && box->phase == BOX_RUNNING;
}

static void note_sandbox(struct box *box, json_t *snapshot)
{
    json_t *limits = json_copy(json_object_get(box->settings, "limits")), *inputs = json_array();
    json_object_del(limits, "ttl");
    size_t i;
    json_t *mount;
    json_array_foreach (json_object_get(box->settings, "mounts"), i, mount)
        if (!json_is_true(json_object_get(mount, "live")))
            json_array_append(inputs, mount);
    json_object_update_new(snapshot,
                           json_pack("{s:b,s:o,s:o}", "root", box_has_setting(box, "root"),
                                     "limits", limits, "inputs", inputs));
    heritage_note(box, snapshot);
}

struct snapshot_job *snapshot_take(struct box *box, json_t *draft, bool files_only,
                                   struct task *owner, struct err *e)
{
    AUTO_JSON json_t *snapshot = draft;
    if (box_check_alive(box, e) < 0 || (box_is_restarting(box) && box_check_running(box, e) < 0))
        return NULL;
    bool with_memory = !files_only && snapshot_can_keep_processes(box);
    json_object_update_new(snapshot,
                           json_pack("{s:s,s:O,s:O*,s:s,s:b,s:b,s:o,s:O*}", "box", box->id, "base",
                                     json_object_get(box->settings, "image"), "image", box->image,
                                     "isolation", box->machine->tier->name, "emulated",
                                     box_has_setting(box, "emulated"), "processes", with_memory,
                                     "furnishing", grants_furnishing(&box->door.grants), "project",
                                     json_object_get(box->settings, "project")));
    backend_note(box_backend(box), snapshot);
    if (with_memory)
        note_sandbox(box, snapshot);
    snapshot_save(snapshot, "taking");
    if (store_commit(e) < 0)
        return NULL;
    struct snapshot_job *job = job_new(snapshot, owner);
    job->box = box_reference(box);
    job->chore = chore_snapshot(box->machine, id_of(job), json_object_get(snapshot, "name"),
                                with_memory, &job->task);
    box->snapshots_under_way++;
    return job;
}

struct snapshot_job *snapshot_remove(json_t *snapshot, struct task *owner)
{
    struct snapshot_job *job = job_new(snapshot, owner);
    begin_removing(job);
    return job;
}

int snapshot_job_outcome(const struct snapshot_job *job, json_t **snapshot, struct err *e)
{
    *snapshot = job->snapshot;
    if (job->phase != OVER || !job->failure.kind)
        return job->phase == OVER;
    *e = job->failure;
    return -1;
}

void snapshot_job_release(void *context)
{
    struct snapshot_job *job = context;
    if (!job)
        return;
    job->owner = NULL;
    task_wake(&job->task);
}

static bool is_known(const char *id)
{
    AUTO_JSON json_t *snapshot = store_find_snapshot(id);
    return snapshot;
}

void snapshots_start(void)
{
    for (int64_t after = 0;;) {
        AUTO_JSON json_t *snapshot = store_next_snapshot(&after);
        if (!snapshot)
            break;
        if (!snapshot_is_listed(snapshot))
            snapshot_remove(snapshot, NULL);
    }
    chore_sweep_snapshots(is_known);
}
