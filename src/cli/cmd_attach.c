#include "cli/command.h"
#include "cli/feed.h"
#include "cli/fields.h"
#include "cli/out_record.h"
#include "cli/relay.h"
#include "cli/result.h"
#include "cli/signals.h"

static int describe_process(struct conn *conn, struct relay_request *relay, struct err *e)
{
    AUTO_BUF struct buf url = api_process_url(&relay->process, "");
    AUTO_JSON json_t *process = api_call(conn, API_GET, &url, NULL, e);
    if (!process)
        return -1;
    bool running = field_is(process, "state", "running");
    relay->tty = running && field_is_true(process, "tty");
    relay->has_stdin =
        running && (relay->tty || field_is_true(process, "stdin")) && feed_has_input();
    return 0;
}

static int attach(const struct args *args, struct conn *conn, struct err *e)
{
    int64_t chosen;
    if (args_process(args, 1, &chosen, e) < 0)
        return -1;
    AUTO_JSON json_t *box = api_box_call(conn, API_GET, args->operands[0], "", e);
    if (!box)
        return -1;
    int64_t main_process = json_integer_at(box, "main"), number = chosen ? chosen : main_process;
    if (!number) {
        err_set(e, &ERR_NO_PROCESS, "box %.100s has no main process", args->operands[0]);
        return err_remedy(e, "Name one from `hutch ps ID`, or open one with `hutch shell ID`.");
    }
    struct relay_request relay = {.attached = true};
    if (process_ref_set(&relay.process, field_text(box, "id"), number, e) < 0 ||
        describe_process(conn, &relay, e) < 0 || (relay.signal_fd = signals_catch(e)) < 0)
        return -1;
    AUTO_JSON json_t *result = relay_run(conn, &relay, e);
    if (!result)
        return -1;
    bool box_ends = number == main_process && field_is_true(box, "end_with_main");
    bool failed = box_ends && out_record_collect(conn, relay.process.box, NULL, e) < 0;
    return result_report(result, false, failed ? e : NULL);
}

const struct command COMMAND_ATTACH = {
    .name = "attach",
    .usage = "ID [PROCESS]",
    .summary = "Join a box's main process, or another",
    .details =
        "It prints the kept output, follows it, and exits with the process's status. Stdin is\n"
        "passed on if the process was started with -i or -t. To leave it running, press\n"
        "Ctrl-P Ctrl-Q if it has a terminal, and Ctrl-C if it has none.",
    .examples = "hutch attach \"$(hutch run -d -t -- bash)\"\n"
                "hutch attach work 3",
    .min_operands = 1,
    .max_operands = 2,
    .run = attach,
};
