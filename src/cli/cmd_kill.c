#include "cli/api.h"
#include "cli/command.h"

#include <inttypes.h>

static int kill_process(const struct args *args, struct conn *conn, struct err *e)
{
    int64_t number;
    if (args_process(args, 1, &number, e) < 0)
        return -1;
    if (!number) {
        err_set(e, &ERR_USAGE, "`hutch kill` needs the number of a process");
        return err_remedy(e, "Take one from `hutch ps ID`, or end the box with `hutch rm ID`.");
    }
    AUTO_BUF struct buf url = api_box_url(args->operands[0], "/processes");
    buf_printf(&url, "/%" PRId64, number);
    AUTO_JSON json_t *body = NULL;
    if (args_has(args, OPT_SIGNAL)) {
        buf_printf(&url, "/signal");
        body =
            json_pack("{s:i,s:b}", "signal", (int)args_number(args, OPT_SIGNAL, 0), "tree", true);
    }
    return api_do(conn, body ? API_POST_ONCE : API_DELETE, &url, body, e);
}

const struct command COMMAND_KILL = {
    .name = "kill",
    .usage = "ID PROCESS [OPTIONS]",
    .summary = "Kill a command and all that it started",
    .examples = "hutch kill work 3\n"
                "hutch kill work 3 --signal TERM",
    .options = OPTION(OPT_SIGNAL),
    .min_operands = 1,
    .max_operands = 2,
    .run = kill_process,
};
