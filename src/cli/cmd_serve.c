#include "base/fd.h"
#include "cli/access/listen.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/launcher.h"

static int serve(const struct args *args, struct conn *conn, struct err *e)
{
    (void)conn;
    const struct home *home = daemon_home(e);
    AUTO_FD int listeners = home ? listen_gather(args, e) : -1;
    return listeners < 0 ? -1 : launcher_exec(home, listeners, e);
}

const struct command COMMAND_SERVE = {
    .name = "serve",
    .usage = "[OPTIONS]",
    .summary = "Run the daemon in the foreground",
    .details =
        "This is for service managers and debugging: other commands start a daemon when they\n"
        "need one. It logs to stderr, and boxes keep running when it ends. Over TCP it serves\n"
        "only those who have a key from `hutch key create`.",
    .examples = "HUTCH_HOME=/srv/hutch hutch serve\n"
                "hutch serve --listen 7070\n"
                "hutch serve --listen 0.0.0.0:7443 --tls-cert chain.pem --tls-key key.pem",
    .options = OPTION(OPT_LISTEN) | OPTION(OPT_TLS_CERT) | OPTION(OPT_TLS_KEY) | OPTION(OPT_HOST) |
               OPTION(OPT_PREVIEW_DOMAIN),
    .run = serve,
};
