#include "cli/agent/summary.h"

#include "cli/fields.h"
#include "cli/print.h"
#include "cli/project/project.h"
#include "cli/review/report.h"

enum { FILES_LISTED = 20 };

static void list_files(const struct review *r)
{
    for (const struct review_file *file = r->files; file < r->files + r->count; file++)
        if (file < r->files + FILES_LISTED)
            print_note("  %-8s %s%s", review_status(file), file->path,
                       file->runnable ? " (runs by itself)" : "");
    if (r->count > FILES_LISTED)
        print_note("  and %zu more", r->count - FILES_LISTED);
}

static void list_commits(const struct review *r)
{
    AUTO_COMMITS struct commits commits = {0};
    if (!r->changes.tip || commits_check(r, &commits, &(struct err){0}) < 0)
        return;
    for (size_t i = 0; i < json_array_size(commits.newest); i++) {
        const json_t *commit = json_array_get(commits.newest, i);
        print_note("  commit   %.7s %s", field_text(commit, "id"), field_text(commit, "subject"));
    }
}

/* What fails here is left for `hutch diff` to explain. */
void summary_print(struct conn *conn, const json_t *box, json_t *result)
{
    const char *operands[] = {field_text(box, "id"), NULL};
    const struct args args = {.operands = operands, .operand_count = 1};
    struct err e;
    AUTO_JSON json_t *record = project_find(conn, operands[0], &e);
    AUTO_REVIEW struct review r = REVIEW_INIT;
    if (!record && e.kind == &ERR_NOT_FOUND) {
        print_note("the agent changed nothing in the project");
    } else if (field_is(record, "state", "kept") && review_open(conn, &args, &r, &e) == 0) {
        list_files(&r);
        list_commits(&r);
    }
    project_report_end(conn, box, result);
}
