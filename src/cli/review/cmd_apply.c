#include "base/fd.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/review/branch.h"
#include "cli/review/commands.h"
#include "cli/review/merge.h"
#include "cli/review/notes.h"
#include "cli/review/plan.h"
#include "cli/review/refusal.h"
#include "cli/review/report.h"
#include "cli/review/stage.h"
#include "cli/review/transaction.h"

#include <inttypes.h>

enum { EXIT_MARKERS = 1 };

struct apply {
    struct review *r;
    json_t *skipped;
    bool takes_commits;
    struct commits commits;
    struct branch branch;
};

static void apply_free(struct apply *a)
{
    json_decref(a->skipped);
    commits_free(&a->commits);
}

static void skip_runnable(struct apply *a, const struct args *args)
{
    for (struct review_file *file = a->r->files; file < a->r->files + a->r->count; file++) {
        if (!file->chosen || !refusal_lacks_consent(file, args))
            continue;
        file->chosen = false;
        print_note("left in the box: %s (%s)", file->path, file->runnable);
        json_array_append_new(a->skipped, report_file(file));
    }
}

static int merge_conflicts(struct review *r, struct err *e)
{
    for (struct review_file *file = r->files; file < r->files + r->count; file++)
        if (file->chosen && file->verdict == VERDICT_CONFLICT && merge_is_possible(file) &&
            merge_file(r, file, e) < 0)
            return -1;
    return 0;
}

static int stage(struct transaction *t, struct err *e)
{
    const struct apply *a = t->context;
    return stage_all(a->r, t->journal, e);
}

static int confirm(struct transaction *t, struct err *e)
{
    const struct apply *a = t->context;
    /* Where case is folded, a step may have removed one of these under another name. */
    for (const struct review_file *file = a->r->files; file < a->r->files + a->r->count; file++) {
        struct stamp now;
        if (t->journal->count && file->chosen && file->verdict == VERDICT_PRESENT &&
            file->after != FILE_ABSENT &&
            (inside_stamp(t->root_fd, file->path, &now) < 0 || !stamp_equals(&now, &file->yours))) {
            err_set(e, &ERR_CONFLICT, "%.300s changed while it was being applied", file->path);
            return err_remedy(e, "Apply again.");
        }
    }
    return a->takes_commits ? branch_write(a->r, &a->commits, &a->branch, e) : 0;
}

/* The files are in place by now, so a failure here is only worth a note: the next apply finds them
 * to be there already. */
static void settle(struct apply *a, struct conn *conn)
{
    struct review *r = a->r;
    AUTO_FREE size_t *indexes = mem_resize(NULL, r->count + 1, sizeof *indexes);
    size_t count = 0;
    for (size_t i = 0; i < r->count; i++)
        if (r->files[i].chosen)
            indexes[count++] = i;
    if (count == 0 && !a->takes_commits)
        return;
    struct err e = {0};
    notes_applied(r, a->takes_commits);
    if (project_changes_settle(conn, &r->changes, indexes, count, a->takes_commits, &e) < 0)
        print_note("the changes are applied, but may still be listed: %s", e.cause);
}

static const char *outcome(const struct review_file *file)
{
    return file->markers                      ? "conflicted"
           : file->verdict == VERDICT_PRESENT ? "unchanged"
           : file->merged                     ? "merged"
                                              : review_status(file);
}

static int report(const struct apply *a, bool json)
{
    const struct review *r = a->r;
    AUTO_JSON json_t *files = json_array();
    int status = 0;
    for (const struct review_file *file = r->files; file < r->files + r->count; file++) {
        if (!file->chosen)
            continue;
        json_t *item = report_file(file);
        json_object_set_new(item, "outcome", json_string(outcome(file)));
        json_array_append_new(files, item);
        if (!json)
            print_line("%-10s %s", outcome(file), file->path);
    }
    for (const struct review_file *file = r->files; file < r->files + r->count; file++) {
        if (!file->chosen || !file->markers)
            continue;
        print_note("conflict: %s has both versions between <<<<<<< and >>>>>>> in %d place%s; "
                   "edit it to choose",
                   file->path, file->markers, report_plural((uint64_t)file->markers));
        status = EXIT_MARKERS;
    }
    if (a->takes_commits && !json)
        print_line("%-10s %s (%" PRIu64 " commit%s)", "branch", a->branch.name, a->commits.count,
                   report_plural(a->commits.count));
    if (a->takes_commits)
        report_note_commits(&a->commits, a->branch.name);
    else if (r->changes.tip)
        print_note("the box's commits come back only when no path is given");
    else if (!r->count && (r->whole || !*r->changes.directory))
        print_note("box %s has no unapplied changes", r->changes.box);
    if (json) {
        AUTO_JSON json_t *summary =
            json_pack("{s:s,s:O,s:O,s:s?,s:o?}", "box", r->changes.box, "files", files, "skipped",
                      a->skipped, "branch", a->takes_commits ? a->branch.name : NULL, "commits",
                      a->takes_commits ? report_commits(r, &a->commits) : NULL);
        print_json(summary);
    }
    return status;
}

static int carry_out(struct apply *a, int turn_fd, struct err *e)
{
    AUTO_JOURNAL struct journal journal = {0};
    struct transaction t = {.root_fd = a->r->changes.directory_fd,
                            .journal = &journal,
                            .stage = stage,
                            .confirm = confirm,
                            .context = a};
    if (plan_steps(a->r, &journal, e) < 0)
        return -1;
    if (transaction_run(turn_fd, &t, e) < 0)
        return e->kind == &ERR_DISK_FULL ? err_remedy(e, "Free some space, and apply again.") : -1;
    return 0;
}

static int apply(const struct args *args, struct conn *conn, struct err *e)
{
    if (args_has(args, OPT_RUNNABLE) && args_has(args, OPT_SKIP_RUNNABLE))
        return args_misused(args, e, "--allow-runnable and --skip-runnable exclude each other");
    AUTO_REVIEW struct review r = REVIEW_INIT;
    if (review_open(conn, args, &r, e) < 0)
        return -1;
    __attribute__((cleanup(apply_free))) struct apply a = {
        .r = &r, .skipped = json_array(), .takes_commits = r.whole && r.changes.tip};
    AUTO_FD int turn_fd = transaction_take_turn(e);
    if (turn_fd < 0)
        return -1;
    if (args_has(args, OPT_SKIP_RUNNABLE))
        skip_runnable(&a, args);
    if (plan_check(&r, e) < 0 || (args_has(args, OPT_MERGE) && merge_conflicts(&r, e) < 0))
        return -1;
    int refused = refusal_check(&r, args, e);
    if (refused != 0)
        return refused;
    if (a.takes_commits &&
        (commits_check(&r, &a.commits, e) < 0 || branch_choose(&r, &a.branch, e) < 0))
        return -1;

    interrupts_hold();
    int status = carry_out(&a, turn_fd, e);
    fd_drop(&turn_fd);
    if (status == 0) {
        settle(&a, conn);
        status = report(&a, args_has(args, OPT_JSON));
    } else if (interrupts_check(&(struct err){0}) < 0) {
        print_error(e);
    }
    fflush(stdout);
    review_close(&r);
    interrupts_release();
    return status;
}

const struct command COMMAND_APPLY = {
    .name = "apply",
    .usage = "ID [PATH...] [OPTIONS]",
    .summary = "Take a box's changes into your project",
    .details =
        "Takes all the changes, or those at the PATHs, in one step or not at all. It refuses "
        "files that you have changed too, files that run by themselves unless you name them "
        "exactly, and changes made since your last `hutch diff`. With no PATH, the box's "
        "commits become the branch hutch/NAME. The status is 1 if --merge left conflict "
        "markers.",
    .examples = "hutch apply work\n"
                "hutch apply work src README.md\n"
                "hutch apply work --merge --skip-runnable",
    .options =
        OPTION(OPT_MERGE) | OPTION(OPT_RUNNABLE) | OPTION(OPT_SKIP_RUNNABLE) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = apply,
};
