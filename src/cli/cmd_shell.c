#include "cli/command.h"
#include "cli/new_process.h"
#include "cli/relay.h"

#include <unistd.h>

static int shell(const struct args *args, struct conn *conn, struct err *e)
{
    static char *const argv[] = {"/bin/sh", "-c",
                                 "command -v bash >/dev/null && exec bash; exec sh", NULL};
    bool tty = args_has(args, OPT_TTY) || isatty(STDIN_FILENO);
    AUTO_JSON json_t *command = new_process_request_for(args, argv, tty);
    new_process_add_env(command, args);
    return relay_exec(conn, args->operands[0], command, (struct relay_request){.ignores_term = tty},
                      e);
}

const struct command COMMAND_SHELL = {
    .name = "shell",
    .usage = "ID [OPTIONS]",
    .summary = "Open a shell in a box",
    .details =
        "It is bash, or sh if the box has no bash. It gets a terminal if stdin is one, or with\n"
        "-t; otherwise it reads its commands from stdin.",
    .examples = "hutch shell work\n"
                "hutch shell work < setup.sh",
    .options = OPTION(OPT_TTY) | OPTION(OPT_USER) | OPTION(OPT_CWD) | OPTION(OPT_ENV),
    .min_operands = 1,
    .max_operands = 1,
    .run = shell,
};
