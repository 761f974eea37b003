/* A project's part in the start of a box, and in its last step. */
#include "daemon/core/projects/projects.h"

#include "base/blame.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/projects/baselines.h"
#include "daemon/core/projects/records.h"
#include "daemon/core/projects/scan.h"
#include "daemon/store/projects.h"

#include <stdlib.h>

struct filling {
    LIST_ENTRY(filling) link;
    const struct box *box;
    struct scan scan;
};

static LIST_HEAD(, filling) fillings;

int project_read_request(const json_t *given, json_t *settings, struct err *e)
{
    if (!given)
        return 0;
    if (!json_is_string(given))
        return err_set(e, &ERR_INVALID, "'project' must be the id of an uploaded baseline");
    if (baseline_claim(json_string_value(given), json_text_at(settings, "principal", ""), e) < 0)
        return -1;
    json_object_set_new(settings, "project", json_string(json_string_value(given)));
    return 1;
}

static struct filling *find_filling(const struct box *box)
{
    struct filling *f = LIST_FIRST(&fillings);
    while (f && f->box != box)
        f = LIST_NEXT(f, link);
    return f;
}

static void filling_free(struct filling *f)
{
    if (!f)
        return;
    LIST_REMOVE(f, link);
    scan_close(&f->scan);
    free(f);
}

static int begin(struct box *box, const char *baseline, struct err *e)
{
    struct filling *f = mem_zalloc(sizeof *f);
    f->box = box;
    LIST_INSERT_HEAD(&fillings, f, link);
    return scan_open(&f->scan, box, GUEST_FILL, baseline_take_tree(baseline, e), &box->task, e);
}

static int explain(const struct box *box, struct err *e)
{
    if (e->kind != &ERR_DISK_FULL)
        return err_blame(e, "the project could not be copied into the box");
    err_set(e, &ERR_DISK_FULL, "the project does not fit in the box's disk of %s",
            units_size(box_limit(box, "disk")).text);
    return err_remedy(e, "Give a larger --disk, or a smaller directory.");
}

int project_start_step(struct box *box, bool fills, struct err *e)
{
    const char *baseline = json_text_at(box->settings, "project", NULL);
    if (!baseline)
        return 1;
    if (!find_filling(box)) {
        project_record_add(box);
        if (!fills)
            return 1;
        if (begin(box, baseline, e) < 0)
            return -1;
    }
    struct filling *f = find_filling(box);
    int outcome = scan_feed(&f->scan, e) < 0 ? -1 : stream_outcome(f->scan.stream, e);
    if (outcome != 0)
        filling_free(f);
    return outcome < 0 ? explain(box, e) : outcome;
}

void project_box_ended(const struct box *box)
{
    if (!json_text_at(box->settings, "project", NULL))
        return;
    filling_free(find_filling(box));
    project_lose(box, "the box ended before it could be asked for them");
    AUTO_JSON json_t *record = store_find_project(box->id);
    if (project_record_is(record, PROJECT_LIVE))
        project_record_remove(record, &(struct err){0});
}
