#include "cli/review/refusal.h"

#include "cli/print.h"
#include "cli/review/merge.h"
#include "cli/review/notes.h"
#include "cli/review/report.h"

static const struct err_kind ERR_UNREVIEWED = {"not_reviewed", 409, ""},
                             ERR_RUNNABLE = {"runnable", 409, ""};

bool refusal_lacks_consent(const struct review_file *file, const struct args *args)
{
    return file->barred || (file->runnable && !file->named && !args_has(args, OPT_RUNNABLE));
}

/* Takes over `files`. */
static int refuse(const struct args *args, const struct err *e, json_t *files)
{
    AUTO_JSON json_t *body = json_from_err(e);
    json_object_set_new(body, "files", files);
    print_error(e);
    if (args_has(args, OPT_JSON))
        print_json(body);
    return EXIT_HUTCH_FAILED;
}

static int refuse_unreviewed(const struct review *r, const struct args *args, const json_t *paths,
                             struct err *e)
{
    json_t *files = json_array();
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        print_note("not as you reviewed: %s", *path ? path : "the commits");
        if (*path)
            json_array_append_new(files, json_pack("{s:o}", "path", json_exact(slice_str(path))));
    }
    err_set(e, &ERR_UNREVIEWED,
            "box %s has changed since your last `hutch diff`; nothing was applied", r->changes.box);
    err_remedy(e, "Run `hutch diff %s` again.", args->operands[0]);
    return refuse(args, e, files);
}

struct obstacles {
    size_t conflicts, mergeable, runnable, barred;
};

static void explain(const struct obstacles *found, const struct args *args, struct err *e)
{
    AUTO_BUF struct buf cause = {.max = sizeof e->cause}, remedy = {.max = sizeof e->remedy};
    if (found->conflicts) {
        buf_printf(&cause, "%zu file%s in conflict with yours", found->conflicts,
                   found->conflicts == 1 ? " is" : "s are");
        buf_printf(&remedy, found->mergeable == found->conflicts && !args_has(args, OPT_MERGE)
                                ? "Add --merge to merge three-way, or name the other paths. "
                                : "Move yours out of the way or restore them as they were, or name "
                                  "the other paths. ");
    }
    if (found->runnable) {
        buf_printf(&cause, "%s%zu file%s", cause.len ? ", and " : "", found->runnable,
                   found->runnable == 1 ? " runs by itself" : "s run by themselves");
        buf_printf(&remedy, found->barred
                                ? "Add --skip-runnable to take the rest. "
                                : "After reading what runs by itself, add --allow-runnable or name "
                                  "its exact path; --skip-runnable takes only the rest. ");
    }
    remedy.len--;
    err_set(e, found->conflicts ? &ERR_CONFLICT : &ERR_RUNNABLE, "%s; nothing was applied",
            buf_str(&cause));
    err_remedy(e, "%s", buf_str(&remedy));
}

int refusal_check(const struct review *r, const struct args *args, struct err *e)
{
    AUTO_JSON json_t *unreviewed = notes_unreviewed(r, e);
    if (!unreviewed)
        return -1;
    if (json_array_size(unreviewed))
        return refuse_unreviewed(r, args, unreviewed, e);
    struct obstacles found = {0};
    AUTO_JSON json_t *files = json_array();
    for (const struct review_file *file = r->files; file < r->files + r->count; file++) {
        bool conflicts = file->verdict == VERDICT_CONFLICT;
        bool unwanted = file->verdict != VERDICT_PRESENT && refusal_lacks_consent(file, args);
        if (!file->chosen || !(conflicts || unwanted))
            continue;
        if (unwanted)
            report_note_runnable(file);
        report_note_conflict(file);
        json_array_append_new(files, report_file(file));
        found.conflicts += conflicts;
        found.mergeable += conflicts && merge_is_possible(file);
        found.runnable += unwanted;
        found.barred += unwanted && file->barred;
    }
    if (json_array_size(files) == 0)
        return 0;
    explain(&found, args, e);
    return refuse(args, e, json_incref(files));
}
