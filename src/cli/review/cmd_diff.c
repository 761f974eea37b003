#include "cli/command.h"
#include "cli/fields.h"
#include "cli/listing.h"
#include "cli/print.h"
#include "cli/review/commands.h"
#include "cli/review/notes.h"
#include "cli/review/patch.h"
#include "cli/review/plan.h"
#include "cli/review/report.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

static void add_box(struct table *table, const json_t *box)
{
    bool kept = field_is(box, "state", "kept");
    int64_t files = json_integer_at(box, "files");
    AUTO_FREE char *changes =
        kept ? mem_format("%" PRId64 " file%s%s", files, report_plural((uint64_t)files),
                          field_is_true(box, "commits") ? ", commits" : "")
             : mem_strdup("-");
    AUTO_FREE char *expires = json_is_string(json_object_get(box, "expires_at"))
                                  ? mem_format("in %s", field_time_from_now(box, "expires_at").text)
                                  : mem_strdup("-");
    AUTO_BUF struct buf directory = {.max = KIB(32)};
    json_t *path = json_object_get(box, "directory");
    if (path && !json_is_null(path))
        field_put_value(&directory, path);
    table_add_row(table, (const char *[]){field_text(box, "box"), json_text_at(box, "name", "-"),
                                          field_text(box, "state"), changes, expires,
                                          directory.len ? buf_str(&directory) : "-"});
}

static int list_boxes(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *boxes = project_list(conn, e);
    if (!boxes)
        return -1;
    static const char *const heading[] = {"ID",      "NAME",    "STATE", "CHANGES",
                                          "EXPIRES", "PROJECT", NULL};
    listing_print(args, boxes, heading, add_box);
    return 0;
}

static const char *kind_of(const struct review_file *file)
{
    enum file_kind kind = file->after == FILE_ABSENT ? file->before : file->after;
    if (kind == FILE_LINK)
        return "link";
    if (kind == FILE_EXECUTABLE)
        return file->before == FILE_PLAIN ? "now executable" : "executable";
    return file->before == FILE_EXECUTABLE ? "no longer executable" : "";
}

static void print_stat(const struct review *r)
{
    struct table table = {.columns = 4};
    uint64_t files = 0, added = 0, removed = 0;
    table_add_row(&table, (const char *[]){"STATUS", "LINES", "PATH", "NOTE"});
    for (const struct review_file *file = r->files; file < r->files + r->count; file++) {
        if (!file->chosen)
            continue;
        const char *kind = kind_of(file);
        AUTO_FREE char *note = mem_format("%s%s%s", kind, *kind && file->runnable ? ", " : "",
                                          file->runnable ? "runs by itself" : "");
        AUTO_FREE char *lines =
            file->binary ? mem_strdup("binary")
                         : mem_format("+%" PRIu64 " -%" PRIu64, file->added, file->removed);
        table_add_row(&table, (const char *[]){review_status(file), lines, file->path, note});
        files++;
        added += file->added;
        removed += file->removed;
    }
    table_finish(&table);
    print_line("%" PRIu64 " file%s changed, +%" PRIu64 " -%" PRIu64, files, report_plural(files),
               added, removed);
}

static void print_summary(const struct review *r, json_t *commits)
{
    json_t *files = json_array();
    for (const struct review_file *file = r->files; file < r->files + r->count; file++) {
        if (!file->chosen)
            continue;
        json_t *item = report_file(file);
        json_object_update_new(item, json_pack("{s:b,s:I,s:I}", "binary", file->binary, "added",
                                               (json_int_t)file->added, "removed",
                                               (json_int_t)file->removed));
        json_array_append_new(files, item);
    }
    AUTO_JSON json_t *summary =
        json_pack("{s:s,s:o,s:o,s:O?}", "box", r->changes.box, "directory",
                  json_exact(slice_str(r->changes.directory)), "files", files, "commits", commits);
    print_json(summary);
}

/* After the patch, where they stay in sight. */
static void note_files(const struct review *r)
{
    for (const struct review_file *file = r->files; file < r->files + r->count; file++) {
        if (!file->chosen)
            continue;
        if (file->unseen)
            print_note("cannot be read here: %s %s", file->path, file->unseen);
        report_note_runnable(file);
        report_note_conflict(file);
    }
}

/* Bad commits must not keep the user from looking at the files. */
static json_t *note_commits(const struct review *r)
{
    AUTO_COMMITS struct commits commits = {0};
    struct err e = {0};
    if (commits_check(r, &commits, &e) < 0) {
        print_error(&e);
        return json_from_err(&e);
    }
    print_note("%" PRIu64 " commit%s will come back as a branch%s", commits.count,
               report_plural(commits.count),
               commits.count > COMMITS_LISTED ? "; the newest:" : ":");
    for (size_t i = 0; i < json_array_size(commits.newest); i++) {
        const json_t *commit = json_array_get(commits.newest, i);
        print_note("  %.7s %s", field_text(commit, "id"), field_text(commit, "subject"));
    }
    report_note_commits(&commits, "that branch");
    return report_commits(r, &commits);
}

static int diff(const struct args *args, struct conn *conn, struct err *e)
{
    if (args->operand_count == 0)
        return list_boxes(args, conn, e);
    bool json = args_has(args, OPT_JSON), stat = args_has(args, OPT_STAT);
    enum patch_form form = json || stat            ? PATCH_NONE
                           : isatty(STDOUT_FILENO) ? PATCH_TO_READ
                                                   : PATCH_EXACT;
    AUTO_REVIEW struct review r = REVIEW_INIT;
    /* The review is recorded first, because a pager may end us at any line. */
    if (review_open(conn, args, &r, e) < 0 || plan_check(&r, e) < 0 ||
        notes_reviewed(conn, &r, e) < 0)
        return -1;
    /* So that the scratch is removed then too; main() ends by the signal. */
    signal(SIGPIPE, SIG_IGN);
    if (patch_write(&r, form, e) < 0)
        return -1;
    if (stat && !json && r.count)
        print_stat(&r);
    note_files(&r);
    AUTO_JSON json_t *commits = r.changes.tip && r.whole ? note_commits(&r) : NULL;
    if (json)
        print_summary(&r, commits);
    else if (r.whole && !r.count && !commits)
        print_note("box %s has no unapplied changes", r.changes.box);
    return 0;
}

const struct command COMMAND_DIFF = {
    .name = "diff",
    .usage = "[ID [PATH...]] [OPTIONS]",
    .summary = "Show what a box has changed in its --project",
    .details = "Prints a git patch. Notes name the files that run by themselves, those that you "
               "have changed too, and the box's commits. With no ID, lists the boxes that have "
               "changes, and when those expire.",
    .examples = "hutch diff work\n"
                "hutch diff work src --stat\n"
                "hutch diff work >work.patch",
    .options = OPTION(OPT_STAT) | OPTION(OPT_JSON),
    .max_operands = ANY_NUMBER,
    .run = diff,
};
