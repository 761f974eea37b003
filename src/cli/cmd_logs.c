#include "cli/command.h"
#include "cli/fields.h"
#include "cli/output.h"
#include "cli/terminal.h"

static int note_number(json_t *process, void *number, struct err *e)
{
    (void)e;
    *(int64_t *)number = json_integer_at(process, "id");
    return 0;
}

static int choose_latest(struct conn *conn, struct process_ref *process, struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(process->box, "/processes?all=true");
    if (api_each(conn, &url, note_number, &process->number, e) < 0)
        return -1;
    if (process->number)
        return 0;
    err_set(e, &ERR_NO_PROCESS, "box %s has run no command", process->box);
    return err_remedy(e, "Start one with `hutch exec %s -d -- CMD`.", process->box);
}

static int logs(const struct args *args, struct conn *conn, struct err *e)
{
    struct output_request request = {
        .follow = args_has(args, OPT_FOLLOW),
        .has_offset = {args_has(args, OPT_STDOUT_OFFSET), args_has(args, OPT_STDERR_OFFSET)},
        .offset = {args_number(args, OPT_STDOUT_OFFSET, 0),
                   args_number(args, OPT_STDERR_OFFSET, 0)},
    };
    int64_t chosen;
    if (args_process(args, 1, &chosen, e) < 0)
        return -1;
    AUTO_JSON json_t *box = api_box_call(conn, API_GET, args->operands[0], "", e);
    if (!box || process_ref_set(&request.process, field_text(box, "id"),
                                chosen ? chosen : json_integer_at(box, "main"), e) < 0)
        return -1;
    if (!request.process.number && choose_latest(conn, &request.process, e) < 0)
        return -1;
    AUTO_JSON json_t *result = output_read(conn, &request, e);
    terminal_restore(!field_is(result, "reason", "exited"));
    return result ? 0 : -1;
}

const struct command COMMAND_LOGS = {
    .name = "logs",
    .usage = "ID [PROCESS] [OPTIONS]",
    .summary = "Print a command's output",
    .details =
        "Without PROCESS it is the main process, or else the latest. The last 4 MiB of each\n"
        "stream are kept; an offset that is no longer kept is an error.",
    .examples = "hutch logs work\n"
                "hutch logs work 3 -f --stdout-offset 4096",
    .options = OPTION(OPT_FOLLOW) | OPTION(OPT_STDOUT_OFFSET) | OPTION(OPT_STDERR_OFFSET),
    .min_operands = 1,
    .max_operands = 2,
    .run = logs,
};
