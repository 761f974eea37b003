#include "cli/budgets/budgets.h"

#include "base/clock.h"
#include "base/mem.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "cli/table.h"
#include "policy/budget/caps.h"

#include <string.h>

int value_budget(const char *what, const char *text, uint64_t *number, struct err *e)
{
    (void)what, (void)number;
    AUTO_JSON json_t *caps = json_object();
    return caps_parse(text, false, caps, e);
}

void budget_add_option(json_t *request, const struct args *args)
{
    size_t cursor = 0;
    for (const char *text; (text = args_next(args, OPT_BUDGET, &cursor));)
        caps_parse(text, false, field_object(request, "budget"), &(struct err){0});
}

static struct cap_text shown(const json_t *figures, const char *key, enum cap cap)
{
    AUTO_JSON json_t *alone = json_pack("{s:O*}", CAP_NAMES[cap], json_object_get(figures, key));
    int64_t amount = cap_read(alone, cap);
    if (amount == CAP_NONE)
        return (struct cap_text){"-"};
    if (cap != CAP_TIME || strcmp(key, "limit") == 0)
        return cap_format(cap, amount);
    int64_t seconds = (amount + SECONDS(1) / 2) / SECONDS(1);
    return seconds ? cap_format(cap, SECONDS(seconds)) : (struct cap_text){"0s"};
}

static void add_rows(struct table *table, const json_t *account, bool with_uncapped)
{
    AUTO_FREE char *whose =
        mem_format("%s %s", field_text(account, "scope"), field_text(account, "name"));
    for (enum cap cap = 0; cap < CAP_COUNT; cap++) {
        const json_t *figures = json_object_get(account, CAP_NAMES[cap]);
        if (with_uncapped || json_is_number(json_object_get(figures, "limit")))
            table_add_row(table, (const char *const[]){whose, CAP_NAMES[cap],
                                                       shown(figures, "limit", cap).text,
                                                       shown(figures, "used", cap).text,
                                                       shown(figures, "reserved", cap).text,
                                                       shown(figures, "left", cap).text});
    }
}

static void print_budget(const json_t *budget)
{
    struct table table = {.columns = 6};
    table_add_row(&table, (const char *const[]){"OF", "CAP", "LIMIT", "USED", "RESERVED", "LEFT"});
    add_rows(&table, budget, true);
    const json_t *within = json_object_get(budget, "within");
    for (size_t i = 0; i < json_array_size(within); i++)
        add_rows(&table, json_array_get(within, i), false);
    table_finish(&table);
    AUTO_BUF struct buf names = {.max = MIB(1)};
    field_put_list(&names, json_object_get(budget, "unmetered"));
    if (json_array_size(json_object_get(budget, "unmetered")))
        print_line("Allowed, but not metered: %s", buf_str(&names));
}

static int run_budget(const struct args *args, struct conn *conn, struct err *e)
{
    static const enum option_id selectors[] = {OPT_WITH_SESSION, OPT_WITH_WORKFLOW, OPT_TOOL};
    const char *const *operand = args->operands;
    const char *box = args->operand_count && !strchr(*operand, '=') ? *operand++ : NULL;
    AUTO_BUF struct buf url = api_url("/v1/budget");
    size_t chosen = box != NULL;
    api_query(&url, "box", box);
    api_query(&url, "principal", args_text(args, OPT_WITH_PRINCIPAL));
    for (size_t i = 0; i < ARRAY_LEN(selectors); i++) {
        chosen += args_count(args, selectors[i]);
        api_query(&url, OPTIONS[selectors[i]].name + 2, args_text(args, selectors[i]));
    }
    if (chosen != 1)
        return args_misused(args, e,
                            "`hutch budget` needs one ID, --session, --workflow or --tool");
    AUTO_JSON json_t *caps = *operand ? json_object() : NULL;
    for (; *operand; operand++)
        if (caps_parse(*operand, true, caps, e) < 0)
            return -1;
    AUTO_JSON json_t *budget = api_call(conn, caps ? API_POST : API_GET, &url, caps, e);
    if (!budget)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(budget);
    else
        print_budget(budget);
    return 0;
}

static const struct command COMMAND_BUDGET = {
    .name = "budget",
    .usage = "ID | --session|--workflow|--tool NAME [CAP=AMOUNT...]",
    .summary = "Show what has been spent, or set the caps",
    .details =
        "The caps are usd, tool_calls, retries, time and net. Each is a total, of which what\n"
        "has been spent so far is a part; `none` lifts one. A box shares its own with all\n"
        "its forks. With a key, caps can only be lowered.",
    .examples = "hutch budget work\n"
                "hutch budget work usd=10\n"
                "hutch budget --workflow triage usd=200 time=500h",
    .options = OPTION(OPT_WITH_SESSION) | OPTION(OPT_WITH_WORKFLOW) | OPTION(OPT_TOOL) |
               OPTION(OPT_WITH_PRINCIPAL) | OPTION(OPT_JSON),
    .max_operands = ANY_NUMBER,
    .run = run_budget,
};

const struct command *const BUDGET_COMMANDS[] = {&COMMAND_BUDGET, NULL};
