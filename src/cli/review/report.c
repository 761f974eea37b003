#include "cli/review/report.h"

#include "cli/print.h"

static json_t *mode_of(const struct stamp *side)
{
    return side->mode ? json_sprintf("%06o", side->mode) : json_null();
}

json_t *report_file(const struct review_file *file)
{
    return json_pack("{s:o,s:s,s:o,s:o,s:s?,s:s?}", "path", json_exact(slice_str(file->path)),
                     "status", review_status(file), "old_mode", mode_of(&file->old), "new_mode",
                     mode_of(&file->new), "runnable", file->runnable, "conflict", file->conflict);
}

json_t *report_commits(const struct review *r, const struct commits *commits)
{
    json_t *runnable = json_array();
    for (size_t i = 0; i < commits->file_count; i++)
        if (commits->files[i].runnable)
            json_array_append_new(runnable, json_exact(slice_str(commits->files[i].path)));
    return json_pack("{s:s,s:I,s:O,s:o}", "tip", r->changes.tip, "count",
                     (json_int_t)commits->count, "newest", commits->newest, "runnable", runnable);
}

void report_note_runnable(const struct review_file *file)
{
    if (file->barred)
        print_note("never taken: %s (%s)", file->path, file->runnable);
    else if (file->runnable)
        print_note("runs by itself: %s (%s)", file->path, file->runnable);
}

void report_note_conflict(const struct review_file *file)
{
    if (file->conflict)
        print_note("conflict: %s %s", file->path, file->conflict);
}

void report_note_commits(const struct commits *commits, const char *holder)
{
    for (size_t i = 0; i < commits->file_count; i++)
        if (commits->files[i].runnable)
            print_note("runs by itself once you check out %s: %s (%s)", holder,
                       commits->files[i].path, commits->files[i].runnable);
}

const char *report_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
