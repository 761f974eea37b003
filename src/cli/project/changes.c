#include "cli/project/changes.h"

#include "base/dir.h"
#include "base/fd.h"
#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "cli/project/commits.h"
#include "cli/project/project.h"
#include "cli/project/sieve.h"
#include "cli/project/staging.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FETCHES = 4 };

static enum file_kind kind_of(const struct manifest_entry *entry)
{
    if (!entry)
        return FILE_ABSENT;
    return entry->kind == ENTRY_LINK    ? FILE_LINK
           : entry->kind == ENTRY_PLAIN ? FILE_PLAIN
                                        : FILE_EXECUTABLE;
}

static int fetch_once(struct conn *conn, struct project_changes *c, struct err *e)
{
    struct project_record *r = c->record;
    report_free(&r->report);
    workroom_close(&r->staging);
    AUTO_BUF struct buf url = project_url(c->box, "/changes");
    if (workroom_make(&r->staging, e) < 0 ||
        conn_request(conn, &(struct request){.method = "GET", .url = &url}, e) < 0)
        return -1;
    report_begin(&r->report, r->staging.fd);
    struct slice bytes;
    int more;
    while ((more = conn_read(conn, &bytes, e)) > 0)
        if (report_write(&r->report, bytes, e) < 0)
            return -1;
    if (more < 0 || report_finish(&r->report, e) < 0)
        return -1;
    c->after_fd = dir_make_path(r->staging.fd, "files", 0700);
    return c->after_fd < 0 ? err_sys(e, "cannot open the box's changes") : 0;
}

/* The archive also breaks off when the box ends meanwhile, or a file shrinks while it is read. */
static int fetch(struct conn *conn, struct project_changes *c, struct err *e)
{
    for (int tries = 0; tries < MOST_FETCHES; tries++) {
        if (fetch_once(conn, c, e) == 0)
            return 0;
        conn_close(conn);
        if (e->kind != &ERR_DAEMON_LOST && e->kind != &ERR_BOX_ENDED)
            return -1;
    }
    err_set(e, &ERR_CONFLICT, "the changes of box %s broke off %d times", c->box, MOST_FETCHES);
    return err_remedy(e, "Stop what is writing in the box, and try again.");
}

/* A file that was applied, and is now out of the guest's sight, has not been removed. */
static bool is_out_of_sight(const struct project_record *r, const char *path)
{
    AUTO_FREE char *above = mem_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const struct manifest_entry *reported = manifest_find(&r->report.files, above);
        if (reported && reported->kind == ENTRY_WITHHELD)
            return true;
    }
    return false;
}

static int consider(struct project_changes *c, struct sieve *sieve, const char *path, struct err *e)
{
    struct project_record *r = c->record;
    const struct manifest_entry *reported = manifest_find(&r->report.files, path);
    const struct manifest_entry *before = staging_side(r, path, false),
                                *after = staging_side(r, path, true);
    bool is_new = !entry_has_content(manifest_find(&r->baseline.manifest, path));
    if (reported && reported->kind == ENTRY_WITHHELD) {
        tally_add(&r->stranded, path);
        return 0;
    }
    if (entry_is_same(before, after) || (is_new && sieve_ignores(sieve, path)) ||
        (!reported && is_out_of_sight(r, path)))
        return 0;
    if (after && (sieve_guards(sieve, path) || sieve_contradicts(sieve, path))) {
        tally_add(&r->stranded, path);
        return 0;
    }
    if (after && !reported && staging_add_original(c, after, e) < 0)
        return -1;
    c->items[c->count++] =
        (struct project_change){mem_strdup(path), kind_of(before), kind_of(after)};
    return 0;
}

/* The guest compares with the start, so what has been applied since is looked at too. */
static int gather(struct project_changes *c, struct err *e)
{
    const struct manifest *a = &c->record->report.files, *b = &c->record->baseline.applied;
    __attribute__((cleanup(sieve_free))) struct sieve sieve = {
        .baseline = &c->record->baseline, .reported = a, .after_fd = c->after_fd};
    c->items = mem_resize(NULL, a->count + b->count + 1, sizeof *c->items);
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        int order = i == a->count   ? 1
                    : j == b->count ? -1
                                    : strcmp(a->entries[i].path, b->entries[j].path);
        if (consider(c, &sieve, order <= 0 ? a->entries[i].path : b->entries[j].path, e) < 0)
            return -1;
        i += order <= 0;
        j += order >= 0;
    }
    if (c->record->stranded.count)
        print_note("warning: not among the changes, being unreadable in the box, larger than its "
                   "disk, or in the way of a hidden file: %s",
                   tally_text(&c->record->stranded).text);
    return 0;
}

static void gather_commits(struct project_changes *c)
{
    struct project_record *r = c->record;
    const struct baseline *b = &r->baseline;
    const char *tip = r->report.tip.hex;
    if (!b->git_dir)
        return;
    c->git_dir = mem_strdup(b->git_dir);
    c->base_commit = b->manifest.head.hex[0] ? mem_strdup(b->manifest.head.hex) : NULL;
    if (r->report.lost_head)
        print_note(
            "warning: the box's .git has no HEAD that leads to a commit, so only files come back");
    if (!*tip || strcmp(tip, b->applied.head.hex) == 0)
        return;
    struct err e;
    c->pack_fd = commits_pack(b, r->staging.fd, &r->report, &e);
    r->commits_stranded = c->pack_fd < 0;
    if (r->commits_stranded)
        print_note("warning: the box's commits cannot come back, only its files: %s", e.cause);
    else
        c->tip = mem_strdup(tip);
}

static int tell_daemon(struct conn *conn, const struct project_changes *c, size_t files,
                       bool commits, struct err *e)
{
    const struct project_record *r = c->record;
    AUTO_BUF struct buf url = project_url(c->box, "/applied");
    size_t left = files + r->stranded.count;
    AUTO_JSON json_t *body = json_pack("{s:s,s:I,s:b}", "digest", r->report.digest, "files",
                                       (json_int_t)left, "commits", commits || r->commits_stranded);
    AUTO_JSON json_t *answer = api_call(conn, API_POST, &url, body, e);
    return answer || e->kind == &ERR_NOT_FOUND || e->kind == &ERR_NO_BOX ? 0 : -1;
}

static int open_nothing(struct conn *conn, const char *box, struct project_changes *out,
                        struct err *e)
{
    AUTO_JSON json_t *found = api_box_call(conn, API_GET, box, "", e);
    slice_to_str(slice_str(field_text(found, "id")), out->box, sizeof out->box);
    out->box_has_ended = true;
    out->directory = mem_strdup("");
    return found ? 0 : -1;
}

int project_changes_open(struct conn *conn, const char *box, struct project_changes *out,
                         struct err *e)
{
    *out = (struct project_changes){.directory_fd = -1,
                                    .after_fd = -1,
                                    .pack_fd = -1,
                                    .record = mem_zalloc(sizeof *out->record)};
    struct baseline *baseline = &out->record->baseline;
    AUTO_JSON json_t *found = project_find(conn, box, e);
    if (!found)
        return e->kind == &ERR_NOT_FOUND ? open_nothing(conn, box, out, e) : -1;
    slice_to_str(slice_str(field_text(found, "box")), out->box, sizeof out->box);
    out->name = *field_text(found, "name") ? mem_strdup(field_text(found, "name")) : NULL;
    out->box_has_ended = !field_is(found, "state", "live");
    if (baseline_open(out->box, field_text(found, "baseline"), baseline, e) < 0)
        return -1;
    out->directory = mem_strdup(baseline->directory);
    out->directory_fd = dir_open(AT_FDCWD, out->directory);
    if (out->directory_fd < 0) {
        err_file(e, "cannot open the project %s", out->directory);
        return err_remedy(e, "Put it back at that path, or make an empty directory there.");
    }
    if (fetch(conn, out, e) < 0 || gather(out, e) < 0)
        return -1;
    gather_commits(out);
    return out->box_has_ended && !out->count && !out->tip ? tell_daemon(conn, out, 0, false, e) : 0;
}

/* Adds to `next`, since the baseline's own list must stay sorted while it is searched. */
static int settle_one(struct project_changes *c, size_t index, struct manifest *next, struct err *e)
{
    char *path = c->items[index].path;
    const struct manifest_entry *after = staging_side(c->record, path, true);
    AUTO_FD int fd = after ? project_change_read(c, index, true, e) : -1;
    if (after && (fd < 0 || baseline_keep_applied(&c->record->baseline, after, fd, e) < 0))
        return -1;
    manifest_add(next, after ? *after : (struct manifest_entry){.path = path});
    return 0;
}

int project_changes_settle(struct conn *conn, struct project_changes *changes,
                           const size_t *indexes, size_t count, bool commits_taken, struct err *e)
{
    struct baseline *b = &changes->record->baseline;
    if (!b->room.path)
        return 0;
    AUTO_MANIFEST struct manifest next = {0};
    for (size_t i = 0; i < count; i++)
        if (settle_one(changes, indexes[i], &next, e) < 0)
            return -1;
    manifest_sort(&next);
    AUTO_MANIFEST struct manifest earlier = b->applied;
    b->applied = (struct manifest){
        .head = commits_taken && changes->tip ? changes->record->report.tip : earlier.head};
    for (size_t i = 0; i < earlier.count; i++)
        if (!manifest_find(&next, earlier.entries[i].path))
            manifest_add(&b->applied, earlier.entries[i]);
    for (size_t i = 0; i < next.count; i++)
        manifest_add(&b->applied, next.entries[i]);
    manifest_sort(&b->applied);
    size_t left = 0;
    for (size_t i = 0; i < changes->count; i++)
        left += !entry_is_same(staging_side(changes->record, changes->items[i].path, false),
                               staging_side(changes->record, changes->items[i].path, true));
    bool commits_left = changes->tip && strcmp(changes->tip, b->applied.head.hex) != 0;
    if (baseline_save_applied(b, changes->box, e) < 0)
        return -1;
    return tell_daemon(conn, changes, left, commits_left, e);
}

void project_changes_close(struct project_changes *changes)
{
    struct project_record *r = changes->record;
    if (!r)
        return;
    for (size_t i = 0; i < changes->count; i++)
        free(changes->items[i].path);
    free(changes->items);
    free(changes->name);
    free(changes->directory);
    free(changes->git_dir);
    free(changes->base_commit);
    free(changes->tip);
    fd_drop(&changes->directory_fd);
    fd_drop(&changes->after_fd);
    fd_drop(&changes->pack_fd);
    report_free(&r->report);
    workroom_close(&r->staging);
    baseline_close(&r->baseline);
    free(r);
    *changes = (struct project_changes){0};
    AUTO_CONN struct conn conn = CONN_INIT;
    conn.never_starts_daemon = true;
    workrooms_tidy(&conn);
}
