#include "cli/command.h"

#include "cli/agent/catalogue.h"
#include "cli/agent/home.h"
#include "cli/agent/minder.h"
#include "cli/agent/program.h"
#include "cli/agent/rows.h"
#include "cli/agent/setup.h"
#include "cli/agent/summary.h"
#include "cli/fields.h"
#include "cli/out_dir.h"
#include "cli/print.h"
#include "cli/relay.h"
#include "cli/result.h"
#include "cli/table.h"

static int list(json_t *rows, bool json)
{
    struct table table = {.columns = 3};
    AUTO_JSON json_t *items = json_array();
    const char *name;
    json_t *row;
    json_object_foreach (rows, name, row) {
        AUTO_FREE char *path = program_find(row);
        json_array_append_new(items, json_pack("{s:s,s:o,s:O}", "name", name, "path",
                                               path ? json_lossy(slice_str(path)) : json_null(),
                                               "row", row));
    }
    if (json) {
        print_json(items);
        return 0;
    }
    table_add_row(&table, (const char *[]){"NAME", "API", "PROGRAM"});
    size_t i;
    json_array_foreach (items, i, row)
        table_add_row(&table, (const char *[]){field_text(row, "name"),
                                               field_text(json_object_get(row, "row"), "url"),
                                               json_text_at(row, "path", "not installed")});
    table_finish(&table);
    return 0;
}

static int put_settings(const struct setup *s, const char *box, const char *home, struct err *e)
{
    if (box_home_begin(s->conn, box, home, e) < 0)
        return -1;
    const char *path;
    const json_t *text;
    json_object_foreach (json_object_get(s->row, "files"), path, text) {
        AUTO_JSON json_t *content = rows_expand(json_string_value(text), s->values);
        if (!box_home_put(s->conn, path, slice_str(json_string_value(content)), -1, time(NULL)))
            break;
    }
    return box_home_finish(s->conn, e);
}

static int put_history(struct conn *conn, const char *box, const char *home,
                       struct history *history, struct err *e)
{
    if (box_home_begin(conn, box, home, e) == 0 && history_restore(conn, history, e) == 0 &&
        box_home_finish(conn, e) == 0)
        return 0;
    return err_remedy(e, "Give a larger --disk, or remove the agent's history in %s.",
                      history->path);
}

static json_t *converse(struct setup *s, struct conn *holder, const char *box, const char *home,
                        struct history *history, struct err *e)
{
    struct minder minder = {.box = box, .home = home, .login = &s->login, .history = history};
    struct relay_request relay = {.gather = args_has(&s->args, OPT_JSON), .holder = holder};
    if (minder_start(&minder, e) < 0)
        return NULL;
    json_t *result =
        relay_start(s->conn, box, s->command, &relay, e) < 0 ? NULL : relay_run(s->conn, &relay, e);
    minder_stop(&minder);
    struct err unsaved;
    if (history_save(s->conn, box, home, history, &unsaved) < 0)
        print_note("warning: the end of the history may be lost: %s. %s", unsaved.cause,
                   unsaved.kind == &ERR_BOX_ENDED ? "What was saved earlier is kept."
                                                  : unsaved.remedy);
    return result;
}

static int run_in_box(struct setup *s, struct history *history, struct err *e)
{
    AUTO_CONN struct conn holder = CONN_INIT;
    AUTO_JSON json_t *box = new_box_create(&holder, &s->plan, e);
    const char *id = field_text(box, "id");
    AUTO_FREE char *home = box ? box_home_find(s->conn, id, e) : NULL;
    if (!home || put_history(s->conn, id, home, history, e) < 0 || put_settings(s, id, home, e) < 0)
        return -1;
    login_announce(&s->login, &s->plan);
    AUTO_JSON json_t *result = converse(s, &holder, id, home, history, e);
    struct err later = {0};
    bool ended = out_dir_end_box(s->conn, id, s->plan.out_path, &later) == 0;
    login_note_expiry(&s->login, s->row);
    /* Denials come first, so that the last line says how to apply the changes. */
    bool json = args_has(&s->args, OPT_JSON);
    if (json)
        summary_print(s->conn, box, result);
    int status = result ? result_report(result, json, ended ? NULL : &later) : -1;
    if (!json)
        summary_print(s->conn, box, result);
    return status;
}

static int run(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *rows = catalogue_read(e);
    if (!rows)
        return -1;
    if (!args->operand_count && (*args->argv || args->option_count > args_count(args, OPT_JSON)))
        return args_misused(args, e, "`hutch agent` needs the name of an agent");
    if (!args->operand_count)
        return list(rows, args_has(args, OPT_JSON));
    const char *name = args->operands[0];
    AUTO_SETUP struct setup s = {.name = name, .row = catalogue_find(rows, name, e), .conn = conn};
    AUTO_HISTORY struct history history = HISTORY_INIT;
    if (!s.row || setup_prepare(&s, args, e) < 0 ||
        history_open(name, s.row, s.plan.project.directory, &history, e) < 0)
        return -1;
    return run_in_box(&s, &history, e);
}

const struct command COMMAND_AGENT = {
    .name = "agent",
    .usage = "[NAME [OPTIONS] [-- ARGS...]]",
    .summary = "Run your coding agent on this repository, in a box, with its approvals off",
    .details =
        "NAME is claude, codex or one from HUTCH_HOME/agents.yaml; without it, they are listed.\n"
        "ARGS are the agent's own. The box gets a copy of the repository, --toolchain auto, 4G\n"
        "of memory, and the model's API as its only network. Your key or login stays outside.\n"
        "Nothing changes here until `hutch apply`, and the next run can resume the session.",
    .examples = "hutch agent claude\n"
                "hutch agent claude --allow @npm -- --continue\n"
                "hutch agent claude -- -p 'Fix the failing test'\n"
                "hutch agent codex -- exec 'Fix the failing test'",
    .options = (BOX_OPTIONS & ~(OPTION(OPT_PERSISTENT) | OPTION(OPT_IDLE))) | OPTION(OPT_TTY) |
               OPTION(OPT_TIMEOUT) | OPTION(OPT_CWD) | OPTION(OPT_ENV) | OPTION(OPT_JSON),
    .max_operands = 1,
    .takes_argv = true,
    .run = run,
};
