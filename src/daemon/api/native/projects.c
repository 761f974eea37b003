#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "daemon/api/native/pages.h"
#include "daemon/api/native/waiting.h"
#include "daemon/core/fields.h"
#include "daemon/core/projects/baselines.h"
#include "daemon/core/projects/original.h"
#include "daemon/core/projects/records.h"
#include "daemon/core/projects/scan.h"
#include "daemon/core/stops/stops.h"
#include "daemon/store/projects.h"
#include "daemon/store/snapshots.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

static int upload(struct exchange *x, enum baseline_part part, struct err *e)
{
    if (exchange_begins(x)) {
        x->work = baseline_upload_begin(&x->caller, x->name, part, e);
        if (!x->work)
            return -1;
        x->release_work = baseline_upload_free;
    }
    struct slice content;
    int status;
    while ((status = exchange_read_body(x, &content, e)) > 0)
        if (baseline_upload_write(x->work, content, e) < 0)
            return -1;
    if (status < 0 || !x->body.done)
        return status;
    return baseline_upload_finish(x->work, e) < 0 ? -1 : exchange_reply(x, 204, NULL);
}

static int upload_tree(struct exchange *x, struct err *e)
{
    return upload(x, BASELINE_TREE, e);
}

static int upload_manifest(struct exchange *x, struct err *e)
{
    return upload(x, BASELINE_MANIFEST, e);
}

/* {ID: true} for those that the caller's boxes, changes and snapshots began from. */
static json_t *baselines_used_by(const struct caller *caller)
{
    json_t *used = json_object(), *record;
    for (int64_t at = 0; (record = store_next_project(&at)); json_decref(record))
        if (project_record_is_seen(caller, record))
            json_object_set_new(used, json_text_at(record, "baseline", ""), json_true());
    for (int64_t at = 0; (record = store_next_snapshot(&at)); json_decref(record))
        if (caller_sees_snapshot(caller, record))
            json_object_set_new(used, json_text_at(record, "project", ""), json_true());
    return used;
}

static int list_baselines(struct exchange *x, struct err *e)
{
    json_t *ids = baselines_sweep();
    if (!ids)
        return err_sys(e, "list the baselines");
    AUTO_JSON json_t *used = x->caller.key ? baselines_used_by(&x->caller) : NULL;
    for (size_t i = json_array_size(ids); used && i-- > 0;) {
        const char *id = json_string_value(json_array_get(ids, i));
        if (!json_object_get(used, id) && !baseline_waits_for(id, x->caller.principal))
            json_array_remove(ids, i);
    }
    return exchange_reply(x, 200, json_pack("{s:o}", "ids", ids));
}

static int release_baseline(struct exchange *x, struct err *e)
{
    if (!baseline_id_is_valid(x->name))
        return err_set(e, &ERR_INVALID, "a baseline's id is 32 hexadecimal digits");
    if (!x->caller.key || baseline_waits_for(x->name, x->caller.principal))
        baseline_release(x->name);
    return exchange_reply(x, 204, NULL);
}

static json_t *view_project(const struct caller *caller, json_t *record)
{
    return project_record_is_seen(caller, record) ? project_record_describe(record) : NULL;
}

static int list_projects(struct exchange *x, struct err *e)
{
    return page_reply(x, store_next_project, view_project, e);
}

static int show_project(struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *record = project_record_find(&x->caller, x->name, e);
    return record ? exchange_reply(x, 200, project_record_describe(record)) : -1;
}

/* What a stop keeps is not for a key to throw away. */
static json_t *find_to_change(const struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *record = project_record_find(&x->caller, x->name, e);
    AUTO_BOX struct box *box = record ? box_find_by_id(json_text_at(record, "box", "")) : NULL;
    return box && stop_check_change(&x->caller, box, e) < 0 ? NULL : json_incref(record);
}

static int discard_project(struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *record = find_to_change(x, e);
    return !record || project_record_remove(record, e) < 0 ? -1 : exchange_reply(x, 204, NULL);
}

static int note_applied(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "digest files commits", e);
    const char *digest = NULL;
    uint64_t files = 0;
    bool commits = false;
    fields_string(&f, "digest", 64, &digest);
    fields_uint(&f, "files", 0, INT32_MAX, &files);
    fields_bool(&f, "commits", &commits);
    if (!digest)
        fields_refuse(&f, "digest", "given");
    AUTO_JSON json_t *record = fields_finish(&f) < 0 ? NULL : find_to_change(x, e);
    if (!record || project_record_applied(record, digest, files, commits, e) < 0)
        return -1;
    return exchange_reply(x, 204, NULL);
}

static void release_scan(void *scan)
{
    scan_close(scan);
    free(scan);
}

static int open_archive(struct exchange *x, const json_t *record, struct err *e)
{
    const char *box_id = json_text_at(record, "box", "");
    if (project_record_is(record, PROJECT_LOST)) {
        err_set(e, &ERR_IO, "the changes of box %s were lost: %s", box_id,
                json_text_at(record, "detail", ""));
        return err_remedy(e, "See `hutch events %s`, and run the command again.", box_id);
    }
    AUTO_FREE char *path = project_archive_path(box_id);
    x->fd = open(path, O_RDONLY | O_CLOEXEC);
    return x->fd < 0 ? err_sys(e, "open the box's saved changes") : 1;
}

/* 1 with the archive or a scan; 0 while the box is between the two; or -1. */
static int open_changes(struct exchange *x, struct err *e)
{
    AUTO_JSON json_t *record = project_record_find(&x->caller, x->box ? x->box->id : x->name, e);
    if (!record)
        return -1;
    if (!project_record_is(record, PROJECT_LIVE))
        return open_archive(x, record, e);
    if (!x->box && !(x->box = box_find(json_text_at(record, "box", ""), e)))
        return -1;
    if (x->box->reason && x->box->phase != BOX_ENDED) {
        bell_listen(&x->box->changed, &x->listener, &x->peer->task);
        return 0;
    }
    if (api_box_is_restarting(x))
        return 0;
    int readable = box_check_alive(x->box, e) < 0 ? -1 : api_await_readable_files(x, e);
    if (readable <= 0)
        return readable;
    exchange_begin_work(x, sizeof(struct scan), release_scan);
    return scan_open_changes(x->work, x->box, &x->peer->task, e) < 0 ? -1 : 1;
}

static int send_scan(struct exchange *x, struct scan *scan, struct err *e)
{
    if (scan_feed(scan, e) < 0)
        return -1;
    for (struct frame data; exchange_has_room(x) && stream_peek(scan->stream, &data);) {
        if (scan_count(scan, data.payload.len, e) < 0)
            return -1;
        exchange_start_stream(x, MEDIA_TAR);
        exchange_write(x, data.payload);
        stream_pop(scan->stream);
    }
    int outcome = stream_outcome(scan->stream, e);
    if (outcome <= 0)
        return outcome;
    exchange_start_stream(x, MEDIA_TAR);
    return exchange_end_stream(x);
}

static int read_changes(struct exchange *x, struct err *e)
{
    int opened = x->work || x->fd >= 0 ? 1 : open_changes(x, e);
    if (opened <= 0)
        return opened;
    return x->work ? send_scan(x, x->work, e) : exchange_send_file(x, MEDIA_TAR, e);
}

static int read_original(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        const char *path = exchange_parameter(x, "path");
        if (!path || !*path)
            return err_set(e, &ERR_INVALID, "the parameter `path` must name a file of the project");
        AUTO_JSON json_t *record = project_record_find(&x->caller, x->name, e);
        x->work = record ? original_open(json_text_at(record, "baseline", ""), path, e) : NULL;
        if (!x->work)
            return -1;
        x->release_work = original_free;
    }
    json_t *original = NULL;
    int status = original_read(x->work, &x->peer->task, &original, e);
    return status <= 0 ? status : exchange_reply(x, 200, original);
}

#define BASELINE "/v1/baselines/{name}"
#define PROJECT "/v1/projects/{name}"

const struct route PROJECT_ROUTES[] = {
    {"GET", "/v1/baselines", .handle = list_baselines, .for_keys = true},
    {"PUT", BASELINE "/tree", upload_tree, .body = BODY_STREAM, .for_keys = true},
    {"PUT", BASELINE "/manifest", upload_manifest, .body = BODY_STREAM, .for_keys = true},
    {"DELETE", BASELINE, .handle = release_baseline, .for_keys = true},
    {"GET", "/v1/projects", list_projects, .parameters = "limit after", .for_keys = true},
    {"GET", PROJECT, .handle = show_project, .for_keys = true},
    {"DELETE", PROJECT, .handle = discard_project, .for_keys = true},
    {"GET", PROJECT "/changes", .handle = read_changes, .for_keys = true},
    {"POST", PROJECT "/applied", note_applied, .body = BODY_JSON, .for_keys = true},
    {"GET", PROJECT "/original", read_original, .parameters = "path"},
    {0},
};
