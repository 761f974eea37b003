#include "base/clock.h"
#include "cli/access/remote.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/new_box.h"
#include "cli/new_process.h"
#include "cli/out_dir.h"
#include "cli/print.h"
#include "cli/project/project.h"
#include "cli/relay.h"
#include "cli/result.h"
#include "cli/signals.h"

/* Otherwise our caller must be able to count on its processes and secrets being gone. */
static bool leaves_nothing(const struct new_box *plan)
{
    return !plan->out_path && !plan->project.directory && !plan->grants.count &&
           !plan->minters.count && !remote_is_chosen();
}

static bool end_without_waiting(struct conn *conn, const char *id)
{
    return api_box_do(conn, API_POST, id, "/end?wait=false", &(struct err){0}) == 0;
}

static int run_in_foreground(struct conn *conn, struct new_box *plan, bool json, struct err *e)
{
    AUTO_CONN struct conn holder = CONN_INIT;
    AUTO_JSON json_t *box = new_box_create(&holder, plan, e);
    const json_t *command = json_object_get(plan->request, "main");
    struct relay_request relay = {.tty = json_object_get(command, "tty") != NULL,
                                  .has_stdin = field_is_true(command, "stdin"),
                                  .gather = json,
                                  .holder = &holder};
    if (!box ||
        process_ref_set(&relay.process, field_text(box, "id"), json_integer_at(box, "main"), e) <
            0 ||
        (relay.signal_fd = signals_catch(e)) < 0)
        return -1;
    AUTO_JSON json_t *result = relay_run(conn, &relay, e);
    if (!result && e->kind != &ERR_OUTPUT)
        return -1;
    struct err later = {0};
    bool ended = (leaves_nothing(plan) && end_without_waiting(conn, relay.process.box)) ||
                 out_dir_end_box(conn, relay.process.box, plan->out_path, &later) == 0;
    project_report_end(conn, box, result);
    if (result)
        return result_report(result, json, ended ? NULL : &later);
    if (!ended)
        *e = later;
    return -1;
}

static int run(const struct args *args, struct conn *conn, struct err *e)
{
    bool detach = args_has(args, OPT_DETACH), json = args_has(args, OPT_JSON);
    AUTO_JSON json_t *command = new_process_request(args, !detach, e);
    AUTO_NEW_BOX struct new_box plan = {.policy.default_ttl_seconds = NEW_BOX_ATTENDED_TTL_SECONDS};
    if (!command || new_box_prepare(args, &plan, e) < 0)
        return -1;
    json_object_set(plan.request, "main", command);
    json_object_set_new(plan.request, detach ? "end_with_main" : "ephemeral", json_true());
    return (detach ? new_box_create_detached : run_in_foreground)(conn, &plan, json, e);
}

const struct command COMMAND_RUN = {
    .name = "run",
    .usage = "[OPTIONS] -- CMD...",
    .summary = "Run one command in a new box, which is gone afterwards",
    .details =
        "Stdin and signals are passed on; a second Ctrl-C kills the command. The exit status\n"
        "is the command's, 124 for a timeout, or 125 if hutch itself failed. With -d the box\n"
        "runs on alone: see `hutch attach` and `hutch wait`.",
    .examples = "hutch run -- python3 -c 'print(6 * 7)'\n"
                "hutch run --in data.csv --out results -c 'sort /in/data.csv > /out/sorted.csv'\n"
                "hutch run --memory 512M --timeout 30s --json -- python3 - < script.py\n"
                "hutch run --allow @pip -c 'python3 -m venv v && v/bin/pip install requests'\n"
                "hutch run --secret API_TOKEN@api.example.com -- python3 - < agent.py\n"
                "hutch run -t -- bash\n"
                "hutch wait \"$(hutch run -d -- sleep 5)\"",
    .options = BOX_OPTIONS | PROCESS_OPTIONS | OPTION(OPT_ENTRYPOINT) | OPTION(OPT_DETACH) |
               OPTION(OPT_ENV) | OPTION(OPT_JSON),
    .takes_argv = true,
    .run = run,
};
