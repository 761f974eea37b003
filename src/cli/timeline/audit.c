#include "cli/api.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "cli/timeline/commands.h"

#include <inttypes.h>

static const struct {
    const char *problem, *words;
} EXPLANATIONS[] = {
    {"edited", "edited, or the hash before was replaced"},
    {"removed", "removed"},
    {"moved", "reordered"},
    {"added", "added by something else than hutch, or stripped of its hash"},
    {"head_differs", "not the head that you gave, so history up to here was rewritten"},
    {"head_missing", "the head that you gave is gone, so the timeline was cut short or replaced"},
    {"head_expired", "the head that you gave is older than all that is kept, and proves nothing"},
};

static void print_problem(const json_t *problem)
{
    int64_t first = json_integer_at(problem, "first"), last = json_integer_at(problem, "last");
    const char *words = field_text(problem, "problem");
    for (size_t i = 0; i < ARRAY_LEN(EXPLANATIONS); i++)
        if (field_is(problem, "problem", EXPLANATIONS[i].problem))
            words = EXPLANATIONS[i].words;
    if (first == last)
        print_text(stdout, STYLE_BAD, "event %" PRId64, first);
    else
        print_text(stdout, STYLE_BAD, "events %" PRId64 " to %" PRId64, first, last);
    if (json_integer_at(problem, "was"))
        print_line(": %s, from %" PRId64, words, json_integer_at(problem, "was"));
    else
        print_line(": %s", words);
}

static void print_audit(const json_t *audit)
{
    const json_t *problems = json_object_get(audit, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++)
        print_problem(json_array_get(problems, i));
    int64_t unlisted = json_integer_at(audit, "problem_count") - (int64_t)json_array_size(problems);
    if (unlisted > 0)
        print_line("and %" PRId64 " more", unlisted);
    bool intact = field_is_true(audit, "intact");
    print_text(stdout, intact ? STYLE_GOOD : STYLE_BAD, intact ? "intact" : "NOT intact");
    print_line(": %" PRId64 " events checked, from number %" PRId64,
               json_integer_at(audit, "events"), json_integer_at(audit, "first"));
    if (intact)
        print_line("head: %s", field_text(audit, "head"));
}

static int verify(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/audit");
    api_query(&url, "head", args_text(args, OPT_HEAD));
    AUTO_JSON json_t *audit = api_call(conn, API_GET, &url, NULL, e);
    if (!audit)
        return -1;
    (args_has(args, OPT_JSON) ? print_json : print_audit)(audit);
    return field_is_true(audit, "intact") ? 0 : 1;
}

static const struct command VERIFY = {
    .name = "audit verify",
    .usage = "[OPTIONS]",
    .summary = "Find events that were edited, removed or reordered",
    .details =
        "Exits with 1 if there are any. Whoever can write the database can also make a whole\n"
        "new chain, so keep the head that this prints elsewhere, and give it the next time.",
    .examples = "hutch audit verify\n"
                "hutch audit verify --head \"$(cat last-head)\"",
    .options = OPTION(OPT_HEAD) | OPTION(OPT_JSON),
    .run = verify,
};

const struct command COMMAND_AUDIT = {
    .name = "audit",
    .usage = "verify [OPTIONS]",
    .summary = "Check the hash chain through the events",
    .examples = "hutch audit verify --json",
    .actions = (const struct command *const[]){&VERIFY, NULL},
};
