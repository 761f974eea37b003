#include "cli/command.h"
#include "cli/fields.h"
#include "cli/out_dir.h"
#include "cli/out_record.h"
#include "cli/output.h"
#include "cli/print.h"
#include "cli/project/project.h"
#include "cli/result.h"
#include "cli/terminal.h"

enum { EXIT_TIMED_OUT = 124 };

static json_t *with_no_output(json_t *result)
{
    json_add_output(result, (struct capture[2]){0}, false);
    return result;
}

static json_t *result_of_box(struct conn *conn, const char *id, struct err *e)
{
    AUTO_JSON json_t *box = api_box_call(conn, API_GET, id, "/wait", e);
    if (!box)
        return NULL;
    int exit_code = EXIT_HUTCH_FAILED;
    const char *detail = json_text_at(box, "detail", "the box has ended");
    if (field_is(box, "reason", "stopped") || field_is(box, "reason", "exited"))
        exit_code = 0;
    if (field_is(box, "reason", "expired")) {
        exit_code = EXIT_TIMED_OUT;
        detail = "the box's time ran out; give a longer --ttl, or use `hutch renew`";
    }
    AUTO_FREE char *message = mem_format("%s: %s", field_text(box, "reason"), detail);
    return with_no_output(json_pack("{s:s,s:i,s:s,s:s,s:s,s:b,s:[]}", "id", id, "exit_code",
                                    exit_code, "reason", field_text(box, "reason"), "message",
                                    message, "isolation", field_text(box, "isolation"), "emulated",
                                    field_is_true(box, "emulated"), "denied"));
}

/* A foreground run's output has gone to its client, and only the result is kept. */
static json_t *result_alone(struct conn *conn, const struct process_ref *process, struct err *e)
{
    AUTO_BUF struct buf url = api_process_url(process, "?wait=true");
    AUTO_JSON json_t *record = api_call(conn, API_GET, &url, NULL, e);
    json_t *result = json_object_get(record, "result");
    return json_is_object(result) ? with_no_output(json_incref(result))
                                  : result_of_box(conn, process->box, e);
}

static json_t *result_of_main(struct conn *conn, const struct process_ref *process, bool json,
                              struct err *e)
{
    const struct output_request request = {.process = *process, .follow = true, .gather = json};
    json_t *result = output_read(conn, &request, e);
    terminal_restore(!field_is(result, "reason", "exited"));
    return !result && e->kind == &ERR_BOX_ENDED ? result_alone(conn, process, e) : result;
}

static int collect(struct conn *conn, const char *id, const char *instead, struct err *e)
{
    if (!instead && !out_record_exists(id))
        return 0;
    AUTO_JSON json_t *box = api_box_call(conn, API_GET, id, "", e);
    if (!box)
        return -1;
    if (!field_is(box, "state", "running") || field_is_true(box, "end_with_main") ||
        field_is_true(box, "ephemeral"))
        return out_record_collect(conn, id, instead, e);
    if (!instead)
        return 0;
    err_set(e, &ERR_CONFLICT, "box %s outlives its main process, so its /out is not final", id);
    return err_remedy(e, "Copy it as it is now with `hutch cp %s:/out/. DIR`.", id);
}

static int wait_for_box(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_FREE char *instead = NULL;
    if (args_has(args, OPT_COLLECT) && !(instead = out_dir_check(args_text(args, OPT_COLLECT), e)))
        return -1;
    AUTO_JSON json_t *box = api_box_call(conn, API_GET, args->operands[0], "", e);
    struct process_ref process;
    if (!box ||
        process_ref_set(&process, field_text(box, "id"), json_integer_at(box, "main"), e) < 0)
        return -1;
    bool json = args_has(args, OPT_JSON);
    AUTO_JSON json_t *result = process.number ? result_of_main(conn, &process, json, e)
                                              : result_of_box(conn, process.box, e);
    if (!result)
        return -1;
    bool collected = collect(conn, process.box, instead, e) == 0;
    bool ends =
        !process.number || field_is(box, "state", "ended") || field_is_true(box, "end_with_main");
    if (ends && json_text_at(box, "project", NULL) &&
        api_box_do(conn, API_GET, process.box, "/wait", &(struct err){0}) == 0)
        project_report_end(conn, box, result);
    return result_report(result, json, collected ? NULL : e);
}

const struct command COMMAND_WAIT = {
    .name = "wait",
    .usage = "ID [OPTIONS]",
    .summary = "Wait for a box's result, and write its --out",
    .details =
        "It prints the main process's kept output and exits with its status; a box without one\n"
        "is waited for itself. The result is kept for 7 days, and can be asked for again.",
    .examples = "id=$(hutch run -d --out results -c 'date > /out/when') && hutch wait \"$id\"\n"
                "hutch wait job --json",
    .options = OPTION(OPT_COLLECT) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = wait_for_box,
};
