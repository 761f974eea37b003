/* What the daemon keeps for boxes with projects: finding it, listing it and telling of it. */
#include "cli/project/project.h"

#include "base/fd.h"
#include "cli/api.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "cli/project/changes.h"
#include "cli/project/tally.h"

#include <inttypes.h>

struct buf project_url(const char *box, const char *suffix)
{
    return api_item_url("/v1/projects/", box, suffix);
}

json_t *project_find(struct conn *conn, const char *box, struct err *e)
{
    AUTO_BUF struct buf url = project_url(box, "");
    AUTO_JSON json_t *record = api_call(conn, API_GET, &url, NULL, e);
    if (record && api_check_box_id(field_text(record, "box"), e) < 0)
        return NULL;
    return json_incref(record);
}

int project_discard(struct conn *conn, const char *box, struct err *e)
{
    AUTO_BUF struct buf url = project_url(box, "");
    if (api_do(conn, API_DELETE, &url, NULL, e) < 0 && e->kind != &ERR_NOT_FOUND &&
        e->kind != &ERR_NO_BOX)
        return -1;
    workrooms_tidy(conn);
    return 0;
}

json_t *project_list(struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/projects");
    json_t *records = api_list(conn, &url, e);
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        const char *box = field_text(record, "box");
        AUTO_FREE char *directory =
            box_id_is_valid(box) ? baseline_directory(box, field_text(record, "baseline")) : NULL;
        json_object_set_new(record, "directory",
                            directory ? json_lossy(slice_str(directory)) : json_null());
    }
    if (records)
        workrooms_tidy(conn);
    return records;
}

static void tell_of(const json_t *record)
{
    const char *id = field_text(record, "box");
    if (field_is(record, "state", "lost"))
        print_note("warning: the changes of box %s were lost: %s", id,
                   field_text(record, "detail"));
    if (!field_is(record, "state", "kept"))
        return;
    int64_t files = json_integer_at(record, "files");
    bool commits = field_is_true(record, "commits");
    AUTO_FREE char *what =
        files ? mem_format("changed %" PRId64 " file%s%s", files, files == 1 ? "" : "s",
                           commits ? " and made commits" : "")
              : mem_strdup(commits ? "made commits" : "has unapplied changes");
    print_note("box %s %s (kept for 7 days): `hutch diff %s`, then `hutch apply %s`", id, what, id,
               id);
}

void project_report_end(struct conn *conn, const json_t *box, json_t *result)
{
    if (!json_text_at(box, "project", NULL))
        return;
    struct err e;
    AUTO_JSON json_t *record = project_find(conn, field_text(box, "id"), &e);
    if (record)
        tell_of(record);
    else if (e.kind != &ERR_NOT_FOUND && e.kind != &ERR_NO_BOX)
        print_note("warning: cannot tell whether the box left changes: %s", e.cause);
    if (result)
        json_object_set_new(result, "changes", record ? json_incref(record) : json_null());
    workrooms_tidy(conn);
}

void project_note_unapplied(struct conn *conn)
{
    AUTO_FD int rooms_fd = workrooms_open();
    AUTO_JSON json_t *records = rooms_fd < 0 ? NULL : project_list(conn, &(struct err){0});
    struct tally boxes = {0};
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        if (field_is(record, "state", "kept"))
            tally_add(&boxes, field_text(record, "box"));
    }
    if (boxes.count && print_flush(&(struct err){0}) == 0)
        print_note("ended with unapplied changes: %s; `hutch diff` lists them",
                   tally_text(&boxes).text);
}
