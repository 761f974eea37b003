#include "cli/command.h"
#include "cli/new_process.h"
#include "cli/print.h"
#include "cli/relay.h"

#include <inttypes.h>

static int exec(const struct args *args, struct conn *conn, struct err *e)
{
    bool detach = args_has(args, OPT_DETACH), json = args_has(args, OPT_JSON);
    AUTO_JSON json_t *command = new_process_request(args, !detach, e);
    if (!command)
        return -1;
    new_process_add_env(command, args);
    if (!detach)
        return relay_exec(conn, args->operands[0], command, (struct relay_request){.gather = json},
                          e);

    AUTO_BUF struct buf url = api_box_url(args->operands[0], "/processes");
    AUTO_JSON json_t *process = api_call(conn, API_POST_ONCE, &url, command, e);
    if (!process)
        return -1;
    if (json)
        print_json(process);
    else
        printf("%" PRId64 "\n", json_integer_at(process, "id"));
    return 0;
}

const struct command COMMAND_EXEC = {
    .name = "exec",
    .usage = "ID [OPTIONS] -- CMD...",
    .summary = "Run a command in a box",
    .details =
        "Stdin, signals and the exit status are as with `hutch run`. With --shell, the words of\n"
        "CMD are joined as shell text. With -d, it prints the number of the process.",
    .examples = "hutch exec work -- ls -l\n"
                "hutch exec work --timeout 5m -c 'make && make test'\n"
                "hutch exec work --shell main -- 'cd src; export CC=gcc'\n"
                "hutch exec work -d -- python3 -m http.server",
    .options = PROCESS_OPTIONS | OPTION(OPT_DETACH) | OPTION(OPT_SHELL) | OPTION(OPT_ENV) |
               OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .takes_argv = true,
    .run = exec,
};
