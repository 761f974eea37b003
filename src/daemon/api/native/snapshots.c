/* The routes for snapshots, forks, rollbacks and pauses. */
#include "daemon/api/native/snapshots.h"

#include "daemon/api/native/pages.h"
#include "daemon/api/native/waiting.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/events.h"
#include "daemon/core/fields.h"
#include "daemon/core/snapshots/fork.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/store/snapshots.h"

#include <inttypes.h>
#include <stdlib.h>

static int take_snapshot(struct exchange *x, struct err *e)
{
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_begins(x)) {
        struct fields f = fields_of(x->json, "", "name files_only", e);
        const char *name = NULL;
        bool files_only = false;
        fields_name(&f, "name", &name);
        fields_bool(&f, "files_only", &files_only);
        json_t *draft = fields_finish(&f) < 0 ? NULL : caller_draft_snapshot(&x->caller, name, e);
        x->work = draft ? snapshot_take(x->box, draft, files_only, &x->peer->task, e) : NULL;
        x->release_work = snapshot_job_release;
    }
    json_t *snapshot = NULL;
    int outcome = x->work ? snapshot_job_outcome(x->work, &snapshot, e) : -1;
    return outcome <= 0 ? outcome : exchange_reply(x, 201, snapshot_describe(snapshot));
}

static json_t *view_snapshot(const struct caller *caller, json_t *snapshot)
{
    bool is_shown = snapshot_is_listed(snapshot) && caller_sees_snapshot(caller, snapshot);
    return is_shown ? snapshot_describe(snapshot) : NULL;
}

static int list_snapshots(struct exchange *x, struct err *e)
{
    return page_reply(x, store_next_snapshot, view_snapshot, e);
}

static int show_snapshot(struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *snapshot = caller_find_snapshot(&x->caller, x->name, e);
    return snapshot ? exchange_reply(x, 200, snapshot_describe(snapshot)) : -1;
}

static int delete_snapshot(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        AUTO_JSON json_t *found = caller_find_snapshot(&x->caller, x->name, e);
        if (!found)
            return -1;
        events_add_own(x->caller.principal, "snapshot.removed",
                       json_pack("{s:O}", "snapshot", json_object_get(found, "name")));
        x->work = snapshot_remove(found, &x->peer->task);
        x->release_work = snapshot_job_release;
    }
    json_t *snapshot = NULL;
    int outcome = snapshot_job_outcome(x->work, &snapshot, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

static int fork_box(struct exchange *x, struct err *e)
{
    if (!x->work) {
        if (api_box_is_restarting(x)) {
            link_close(&x->manifest); /* or its unread answer would wake us without end */
            return HANDLER_WAIT;
        }
        AUTO_JSON json_t *manifest = NULL;
        int fetched = manifest_fetch(&x->manifest, &x->peer->task, &manifest, e);
        if (fetched <= 0)
            return fetched;
        x->work = fork_begin(&x->caller, x->box, x->json, manifest, x->idempotency_key,
                             &x->peer->task, e);
        x->release_work = fork_release;
    }
    json_t *result = NULL;
    int outcome = x->work ? fork_step(x->work, &result, e) : -1;
    return outcome <= 0 ? outcome : exchange_reply(x, 201, result);
}

struct rollback {
    struct box *box;
    struct chore report;
};

static void release_rollback(void *work)
{
    struct rollback *r = work;
    if (r->box->rollback == &r->report)
        r->box->rollback = NULL;
    box_drop(&r->box);
    free(r);
}

static int begin_rollback(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "snapshot files_only", e);
    bool files_only = false;
    fields_bool(&f, "files_only", &files_only);
    const char *name = NULL;
    fields_string(&f, "snapshot", 255, &name);
    if (!name)
        fields_refuse(&f, "snapshot", "given");
    AUTO_JSON json_t *snapshot =
        fields_finish(&f) < 0 ? NULL : caller_find_snapshot(&x->caller, name, e);
    if (!snapshot)
        return -1;
    struct rollback *r = exchange_begin_work(x, sizeof *r, release_rollback);
    r->box = box_reference(x->box);
    bell_listen(&x->box->changed, &x->listener, &x->peer->task);
    return box_roll_back(x->box, snapshot, files_only, &r->report, e);
}

static int roll_back(struct exchange *x, struct err *e)
{
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_begins(x) && begin_rollback(x, e) < 0)
        return -1;
    const struct rollback *r = x->work;
    if (!r->report.outcome)
        return HANDLER_WAIT;
    /* Even after a failure: a power cut might bring the intent back, and so undo later work. */
    int durable = api_await_durability(x, e);
    if (durable <= 0)
        return durable;
    if (r->report.outcome < 0) {
        *e = r->report.failure;
        return -1;
    }
    bool is_to_be_paused = x->box->pause == PAUSE_REQUEST && !box_pause_outcome(x->box, true, e);
    return is_to_be_paused ? HANDLER_WAIT : api_show_box(x, e);
}

static int set_rest(struct exchange *x, enum rest rest, struct err *e)
{
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_begins(x) && box_set_rest(x->box, rest, e) < 0)
        return -1;
    bell_listen(&x->box->changed, &x->listener, &x->peer->task);
    int outcome = x->flush ? 1 : box_pause_outcome(x->box, rest != REST_NONE, e);
    return outcome <= 0 ? outcome : api_show_changed_box(x, e);
}

static int pause_box(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "to_disk", e);
    bool to_disk = false;
    fields_bool(&f, "to_disk", &to_disk);
    return fields_finish(&f) < 0 ? -1 : set_rest(x, to_disk ? REST_ON_DISK : REST_PAUSED, e);
}

static int resume_box(struct exchange *x, struct err *e)
{
    return set_rest(x, REST_NONE, e);
}

#define BOX "/v1/boxes/{id}"
#define SNAPSHOT "/v1/snapshots/{name}"

const struct route SNAPSHOT_ROUTES[] = {
    {"POST", BOX "/snapshot", take_snapshot, .body = BODY_JSON, .for_keys = true},
    {"POST", BOX "/fork", fork_box, .body = BODY_JSON, .for_keys = true},
    {"POST", BOX "/rollback", roll_back, .body = BODY_JSON, .for_keys = true},
    {"POST", BOX "/pause", pause_box, .body = BODY_JSON, .for_keys = true},
    {"POST", BOX "/resume", .handle = resume_box, .for_keys = true},
    {"GET", "/v1/snapshots", list_snapshots, .parameters = "limit after", .for_keys = true},
    {"POST", "/v1/snapshots", api_import_snapshot, "name files_only", .body = BODY_STREAM},
    {"GET", SNAPSHOT, .handle = show_snapshot, .for_keys = true},
    {"DELETE", SNAPSHOT, .handle = delete_snapshot, .for_keys = true},
    {"GET", SNAPSHOT "/export", api_export_snapshot, .parameters = "format whole files_only"},
    {0},
};
