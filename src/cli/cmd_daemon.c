#include "base/fd.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/print.h"

#include <inttypes.h>
#include <string.h>

static int status(struct conn *conn, bool json, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/daemon");
    AUTO_JSON json_t *daemon = api_call(conn, API_GET, &url, NULL, e);
    if (!daemon && e->kind != &ERR_DAEMON_LOST)
        return -1;
    if (json) {
        AUTO_JSON json_t *answer = json_pack("{s:b,s:n}", "running", daemon != NULL, "pid");
        json_object_update(answer, daemon);
        print_json(answer);
    } else if (daemon) {
        print_line("running: pid %" PRId64 ", version %s, up %s, boxes: %" PRId64,
                   json_integer_at(daemon, "pid"), field_text(daemon, "version"),
                   field_time_from_now(daemon, "started_at").text,
                   json_integer_at(daemon, "boxes"));
    } else {
        print_line("not running");
    }
    return daemon ? 0 : 1;
}

static int stop(struct conn *conn, bool json, struct err *e)
{
    /* Otherwise a client could start the next daemon, and we would wait for that one. */
    AUTO_FD int lock_fd = daemon_lock_starting(e);
    if (lock_fd < 0)
        return -1;
    AUTO_BUF struct buf url = api_url("/v1/daemon/stop");
    AUTO_JSON json_t *answer = api_call(conn, API_POST, &url, NULL, e);
    if (!answer && e->kind != &ERR_DAEMON_LOST)
        return -1;
    conn_close(conn);
    if (daemon_await_exit(e) < 0)
        return -1;
    if (json)
        puts("{\"running\": false, \"pid\": null}");
    return 0;
}

static int jwks(struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/jwks");
    AUTO_JSON json_t *keys = api_call(conn, API_GET, &url, NULL, e);
    if (keys)
        print_json(keys);
    return keys ? 0 : -1;
}

static int control_daemon(const struct args *args, struct conn *conn, struct err *e)
{
    if (strcmp(args->operands[0], "jwks") == 0)
        return jwks(conn, e);
    conn->never_starts_daemon = true;
    if (strcmp(args->operands[0], "status") == 0)
        return status(conn, args_has(args, OPT_JSON), e);
    if (strcmp(args->operands[0], "stop") == 0)
        return stop(conn, args_has(args, OPT_JSON), e);
    return args_misused(args, e, "unknown action '%.100s'", args->operands[0]);
}

const struct command COMMAND_DAEMON = {
    .name = "daemon",
    .usage = "status|stop|jwks [OPTIONS]",
    .summary = "Show or stop the daemon, or print its public keys",
    .details =
        "status exits with 1 if none runs. stop returns once it is gone, and leaves the boxes\n"
        "running for the next daemon to adopt. Neither starts one. jwks prints the key set with\n"
        "which a server can verify a box's Hutch-Identity header.",
    .examples = "hutch daemon status --json\n"
                "hutch daemon stop\n"
                "hutch daemon jwks > jwks.json",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = control_daemon,
};
