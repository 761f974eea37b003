#include "base/text.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/reports/cost.h"

#include <math.h>
#include <stdlib.h>

static int record_outcome(const struct args *args, struct conn *conn, struct err *e)
{
    const char *outcome = args->operands[1], *score = args_text(args, OPT_SCORE);
    if (!*outcome || !text_list_has(slice_str("success failure infrastructure"), ' ', outcome))
        return args_misused(args, e, "the outcome must be success, failure or infrastructure");
    char *end = NULL;
    double number = score ? strtod(score, &end) : 0;
    if (score && (*end || !isfinite(number)))
        return args_misused(args, e, "--score must be a number");
    AUTO_JSON json_t *body =
        json_pack("{s:s,s:o*}", "outcome", outcome, "score", score ? json_real(number) : NULL);
    AUTO_BUF struct buf url = api_box_url(args->operands[0], "/outcome");
    AUTO_JSON json_t *recorded = api_call(conn, API_PUT, &url, body, e);
    if (recorded && args_has(args, OPT_JSON))
        print_json(recorded);
    return recorded ? 0 : -1;
}

static int report_cost(const struct args *args, struct conn *conn, struct err *e)
{
    if (args_has(args, OPT_JSON) && args_has(args, OPT_CSV))
        return args_misused(args, e, "--json and --csv cannot go together");
    AUTO_BUF struct buf url = api_url("/v1/cost");
    api_query(&url, "principal", args_text(args, OPT_WITH_PRINCIPAL));
    api_query(&url, "workflow", args_text(args, OPT_WITH_WORKFLOW));
    api_query(&url, "since", args_text(args, OPT_SINCE));
    api_query(&url, "until", args_text(args, OPT_UNTIL));
    AUTO_JSON json_t *report = api_call(conn, API_GET, &url, NULL, e);
    if (!report)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(report);
    else if (args_has(args, OPT_CSV))
        cost_print_csv(report);
    else
        cost_print_table(report);
    return 0;
}

static const struct command OUTCOME = {
    .name = "outcome",
    .usage = "[OPTIONS] ID success|failure|infrastructure",
    .summary = "Record how a box's work turned out",
    .details = "The box may have ended or been removed. A later outcome replaces an earlier one.",
    .examples = "hutch outcome work success --score 0.9",
    .options = OPTION(OPT_SCORE) | OPTION(OPT_JSON),
    .min_operands = 2,
    .max_operands = 2,
    .run = record_outcome,
};

static const struct command COST = {
    .name = "cost",
    .usage = "[OPTIONS]",
    .summary = "Show what each success cost, by workflow and profile",
    .details =
        "The total is of models, tools and box time, for every box and fork whatever its outcome.\n"
        "--since and --until select boxes by when they were made.",
    .examples = "hutch cost --since 7d\n"
                "hutch cost --workflow triage --csv > triage.csv",
    .options = OPTION(OPT_WITH_WORKFLOW) | OPTION(OPT_WITH_PRINCIPAL) | OPTION(OPT_SINCE) |
               OPTION(OPT_UNTIL) | OPTION(OPT_JSON) | OPTION(OPT_CSV),
    .run = report_cost,
};

const struct command *const REPORT_COMMANDS[] = {&OUTCOME, &COST, NULL};
