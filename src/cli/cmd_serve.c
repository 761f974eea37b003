#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/launcher.h"

static int serve(const struct args *args, struct conn *conn, struct err *e)
{
    (void)args;
    (void)conn;
    const struct home *home = daemon_home(e);
    return home ? launcher_exec(home, e) : -1;
}

const struct command COMMAND_SERVE = {
    .name = "serve",
    .usage = "",
    .summary = "Run the daemon in the foreground",
    .details =
        "This is for service managers and debugging: other commands start a daemon when they\n"
        "need one. It logs to stderr, and boxes keep running when it ends.",
    .examples = "HUTCH_HOME=/srv/hutch hutch serve",
    .run = serve,
};
