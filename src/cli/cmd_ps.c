#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/listing.h"

#include <inttypes.h>

static void add_process(struct table *table, const json_t *process)
{
    const json_t *result = json_object_get(process, "result");
    int64_t pid = json_integer_at(process, "pid");
    AUTO_FREE char *number = mem_format("%" PRId64, json_integer_at(process, "id"));
    AUTO_FREE char *pid_text = pid ? mem_format("%" PRId64, pid) : mem_strdup("-");
    AUTO_FREE char *state = json_is_object(result)
                                ? mem_format("%s (%" PRId64 ")", field_text(result, "reason"),
                                             json_integer_at(result, "exit_code"))
                                : mem_strdup(field_text(process, "state"));
    struct unit_text age = field_time_from_now(process, "started_at");
    table_add_row(
        table, (const char *[]){number, pid_text, state, age.text, field_text(process, "command")});
}

static int ps(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(args->operands[0], "/processes");
    api_query(&url, "all", args_has(args, OPT_ALL) ? "true" : NULL);
    static const char *const heading[] = {"PROCESS", "PID", "STATE", "AGE", "COMMAND", NULL};
    return listing_show(args, conn, &url, heading, add_process, e);
}

const struct command COMMAND_PS = {
    .name = "ps",
    .usage = "ID [OPTIONS]",
    .summary = "List the commands that run in a box",
    .details =
        "PROCESS is the number that logs, attach and kill take; PID is the one inside the box.",
    .examples = "hutch ps work\n"
                "hutch ps work --all --json",
    .options = OPTION(OPT_ALL) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = ps,
};
