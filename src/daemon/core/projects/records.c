#include "daemon/core/projects/records.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/mem.h"
#include "daemon/core/projects/baselines.h"
#include "daemon/core/projects/projects.h"
#include "daemon/store/projects.h"
#include "daemon/store/store.h"

#include <string.h>
#include <unistd.h>

static const int64_t KEEP_CHANGES = DAYS(7);

static struct task pruner;

void project_record_add(const struct box *box)
{
    AUTO_JSON json_t *record = json_pack(
        "{s:s,s:s,s:s?,s:O,s:s}", "box", box->id, "principal", box->principal, "name", box->name,
        "baseline", json_object_get(box->settings, "project"), "state", PROJECT_LIVE);
    store_put_project(box->id, record);
}

bool project_record_is_seen(const struct caller *caller, const json_t *record)
{
    return !caller->key || strcmp(json_text_at(record, "principal", ""), caller->principal) == 0;
}

/* The latest, by id or name. */
static json_t *find_for_key(const struct caller *caller, const char *id_or_name)
{
    json_t *found = NULL;
    for (int64_t position = 0;;) {
        AUTO_JSON json_t *record = store_next_project(&position);
        if (!record)
            return found;
        if (project_record_is_seen(caller, record) &&
            (strcmp(json_text_at(record, "box", ""), id_or_name) == 0 ||
             strcmp(json_text_at(record, "name", ""), id_or_name) == 0)) {
            json_decref(found);
            found = json_incref(record);
        }
    }
}

json_t *project_record_find(const struct caller *caller, const char *id_or_name, struct err *e)
{
    /* A name means the box that has it now, even if an earlier one of that name left changes. */
    AUTO_BOX struct box *box = caller_find_box(caller, id_or_name, e);
    json_t *record = !box && caller->key ? find_for_key(caller, id_or_name)
                                         : store_find_project(box ? box->id : id_or_name);
    if (record || !box)
        return record;
    if (!json_text_at(box->settings, "project", NULL)) {
        err_set(e, &ERR_NO_PROJECT, "box %s has no project", box->id);
    } else if (!box->created && !box->reason) {
        box_check_running(box, e);
    } else {
        err_set(e, &ERR_NOT_FOUND, "box %s has no unapplied changes", box->id);
        err_remedy(e, "`hutch diff` lists the boxes that have some.");
    }
    return NULL;
}

bool project_record_is(const json_t *record, const char *state)
{
    return strcmp(json_text_at(record, "state", ""), state) == 0;
}

static json_t *time_after_end(const json_t *record, int64_t later)
{
    int64_t ended_at = json_integer_at(record, "ended_at");
    return ended_at ? json_string(clock_format(ended_at + later).text) : json_null();
}

json_t *project_record_describe(const json_t *record)
{
    json_t *described = json_pack("{s:n,s:n,s:n}", "files", "commits", "detail");
    json_object_update(described, (json_t *)record);
    json_object_del(described, "principal");
    json_object_del(described, "applied");
    json_object_del(described, "digest");
    json_object_set_new(described, "ended_at", time_after_end(record, 0));
    json_object_set_new(described, "expires_at", time_after_end(record, KEEP_CHANGES));
    return described;
}

char *project_archive_path(const char *box_id)
{
    return mem_format(PROJECTS_DIR "/%s.tar", box_id);
}

int project_record_remove(const json_t *record, struct err *e)
{
    const char *box_id = json_text_at(record, "box", "");
    store_delete_project(box_id);
    if (store_commit(e) < 0)
        return -1;
    AUTO_FREE char *path = project_archive_path(box_id);
    unlink(path);
    baseline_release(json_text_at(record, "baseline", ""));
    return 0;
}

int project_record_applied(json_t *record, const char *digest, uint64_t files, bool commits,
                           struct err *e)
{
    bool whole = files == 0 && !commits;
    if (project_record_is(record, PROJECT_LIVE)) {
        /* No box's changes have the empty name: after a part, the rest must be looked at. */
        json_object_set_new(record, "applied", json_string(whole ? digest : ""));
    } else if (strcmp(json_text_at(record, "digest", ""), digest) != 0) {
        /* The box changed more after the client had looked, and has ended since. */
        return 0;
    } else if (whole) {
        return project_record_remove(record, e);
    } else {
        json_object_set_new(record, "files", json_integer((json_int_t)files));
        json_object_set_new(record, "commits", json_boolean(commits));
    }
    store_put_project(json_text_at(record, "box", ""), record);
    return store_commit(e);
}

static void prune_step(void *unused)
{
    (void)unused;
    for (int64_t position = 0;;) {
        AUTO_JSON json_t *record = store_next_project(&position);
        if (!record)
            break;
        int64_t ended_at = json_integer_at(record, "ended_at");
        struct err e;
        AUTO_BOX struct box *box = ended_at ? NULL : box_find(json_text_at(record, "box", ""), &e);
        if (ended_at ? clock_wall_ms() - ended_at > KEEP_CHANGES : !box)
            project_record_remove(record, &e);
    }
    json_decref(baselines_sweep());
    task_wake_in(&pruner, HOURS(1));
}

/* All but the archives that are kept: half-written ones, and unfinished uploads. */
static void remove_leftovers(void)
{
    AUTO_DIR DIR *listing = opendir(PROJECTS_DIR);
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FREE char *box_id = slice_dup(slice_of(name, strcspn(name, ".")));
        AUTO_JSON json_t *record = store_find_project(box_id);
        if (!project_record_is(record, PROJECT_KEPT))
            unlinkat(dirfd(listing), name, 0);
    }
}

void projects_start(void)
{
    remove_leftovers();
    task_init(&pruner, prune_step, NULL);
    prune_step(NULL);
}
