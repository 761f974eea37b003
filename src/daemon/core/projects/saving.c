/* Fetching the changes of a box that is ending, so that they are there with no client present. */
#include "daemon/core/projects/projects.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/core/projects/baselines.h"
#include "daemon/core/projects/records.h"
#include "daemon/core/projects/scan.h"
#include "daemon/store/projects.h"
#include "daemon/store/store.h"
#include "loop/flush.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_DIGEST = 64 };

struct project_saving {
    struct box *box;
    struct scan scan;
    char *path;
    int fd;
    struct flush *flush;
    bool kept;
};

static json_t *unsaved_record(const struct box *box)
{
    if (!box->created || !json_text_at(box->settings, "project", NULL))
        return NULL;
    AUTO_JSON json_t *record = store_find_project(box->id);
    return project_record_is(record, PROJECT_LIVE) ? json_incref(record) : NULL;
}

bool project_is_unsaved(const struct box *box)
{
    AUTO_JSON json_t *record = unsaved_record(box);
    return record;
}

/* Takes `outcome`, which is also the event's data. */
static void conclude(const struct box *box, json_t *record, const char *state, json_t *outcome)
{
    json_object_update(record, outcome);
    json_object_set_new(record, "state", json_string(state));
    json_object_set_new(record, "ended_at", json_integer(clock_wall_ms()));
    store_put_project(box->id, record);
    AUTO_FREE char *type = mem_format("changes.%s", state);
    events_add(box, type, strcmp(state, PROJECT_KEPT) == 0 ? SOURCE_GUEST : SOURCE_HOST, outcome);
}

void project_lose(const struct box *box, const char *why)
{
    AUTO_JSON json_t *record = unsaved_record(box);
    if (record)
        conclude(box, record, PROJECT_LOST,
                 json_pack("{s:o}", "detail", json_lossy(slice_str(why))));
}

struct project_saving *project_saving_begin(struct box *box)
{
    struct project_saving *s = mem_zalloc(sizeof *s);
    *s = (struct project_saving){
        .box = box, .scan = SCAN_INIT, .path = project_archive_path(box->id), .fd = -1};
    return s;
}

static int receive(struct project_saving *s, bool *heard, struct err *e)
{
    if (s->fd < 0) {
        s->fd = open(s->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (s->fd < 0)
            return err_sys(e, "make a file for them");
        if (scan_open_changes(&s->scan, s->box, &s->box->task, e) < 0)
            return -1;
    }
    if (scan_feed(&s->scan, e) < 0)
        return -1;
    for (struct frame data; stream_peek(s->scan.stream, &data); stream_pop(s->scan.stream)) {
        *heard = true;
        if (scan_count(&s->scan, data.payload.len, e) < 0)
            return -1;
        if (fd_write_all(s->fd, data.payload.ptr, data.payload.len) < 0)
            return err_sys(e, "write them to HUTCH_HOME");
    }
    return stream_outcome(s->scan.stream, e);
}

/* The box's disk is deleted next, and then this is the only copy of its work. */
static int await_disk(struct project_saving *s, struct err *e)
{
    if (!s->flush) {
        AUTO_FD int directory = dir_open(AT_FDCWD, PROJECTS_DIR);
        if (directory < 0)
            return err_sys(e, "write them to HUTCH_HOME");
        s->flush = flush_start((const int[]){s->fd, directory}, 2, &s->box->task, e);
    }
    return s->flush ? flush_outcome(s->flush, e) : -1;
}

/* A step. */
static int keep(struct project_saving *s, json_t *record, struct err *e)
{
    struct slice result = buf_slice(&s->scan.stream->result), name = msg_get(result, GF_DIGEST);
    uint64_t files = msg_get_u64(result, GF_SIZE, 0) & INT32_MAX;
    bool commits = msg_get_u64(result, GF_COMMITS, 0);
    json_t *digest = json_lossy(slice_of(name.ptr, min_u64(name.len, LONGEST_DIGEST)));
    json_object_set_new(record, "digest", digest);
    /* After an apply, even going back to the baseline is a change. */
    const json_t *applied = json_object_get(record, "applied");
    if (applied ? json_equal(applied, digest) : files == 0 && !commits) {
        project_record_remove(record, &(struct err){0});
        return 1;
    }
    int outcome = await_disk(s, e);
    if (outcome <= 0)
        return outcome;
    s->kept = true;
    conclude(s->box, record, PROJECT_KEPT,
             json_pack("{s:I,s:b}", "files", (json_int_t)files, "commits", commits));
    struct flush *unwatched = store_flush(&s->box->task, &(struct err){0});
    flush_release(&unwatched);
    return 1;
}

int project_saving_step(struct project_saving *s, bool *heard, struct err *e)
{
    AUTO_JSON json_t *record = unsaved_record(s->box);
    if (!record)
        return 1;
    *heard |= s->flush != NULL; /* a slow disk is not the guest's silence */
    int outcome = s->flush ? 1 : receive(s, heard, e);
    if (outcome > 0)
        outcome = keep(s, record, e);
    if (outcome >= 0 || channel_state(s->box->channel) >= CHANNEL_CLOSED)
        return outcome;
    project_lose(s->box, e->cause);
    return 1;
}

void project_saving_drop(struct project_saving **pointer)
{
    struct project_saving *s = *pointer;
    *pointer = NULL;
    if (!s)
        return;
    if (!s->kept)
        unlink(s->path);
    flush_release(&s->flush);
    scan_close(&s->scan);
    fd_drop(&s->fd);
    free(s->path);
    free(s);
}
