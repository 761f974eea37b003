#include "cli/snapshot/commands.h"

#include "cli/api.h"
#include "cli/budgets/budgets.h"
#include "cli/fields.h"
#include "cli/new_box.h"
#include "cli/new_process.h"
#include "cli/out_dir.h"
#include "cli/out_record.h"
#include "cli/print.h"

#include <stdint.h>

static json_t *compose(const struct args *args)
{
    json_t *body = json_pack(
        "{s:I,s:b,s:s*,s:o*,s:o*,s:o*,s:o*,s:o*,s:b,s:b}", "count",
        (json_int_t)args_number(args, OPT_COUNT, 1), "files_only", args_has(args, OPT_FILES_ONLY),
        "name", args_text(args, OPT_NAME), "limits", new_box_limits(args), "labels",
        new_box_labels(args), "allow", args_array(args, OPT_ALLOW), "secrets",
        args_array(args, OPT_SECRET), "root", args_has(args, OPT_ROOT) ? json_true() : NULL,
        "persistent", args_has(args, OPT_PERSISTENT), "keep_out", args_has(args, OPT_OUT));
    if (args_has(args, OPT_ISOLATION))
        json_object_set_new(body, "isolation", json_string(args_text(args, OPT_ISOLATION)));
    if (args_has(args, OPT_IDLE))
        json_object_set_new(body, "idle", json_duration(args_number(args, OPT_IDLE, 0)));
    budget_add_option(body, args);
    new_process_add_env(body, args);
    return body;
}

static json_t *request_fork(struct conn *conn, const char *box, const json_t *body, struct err *e)
{
    const struct repeat_key key = api_repeat_key();
    AUTO_BUF struct buf url = api_box_url(box, "/fork");
    for (struct retry retry = {0};;) {
        json_t *result = api_try_post(conn, &url, &key, body, e);
        if (result || !retry_allows(&retry, e))
            return result;
    }
}

static int announce(const struct args *args, const json_t *result, struct err *e)
{
    const json_t *boxes = json_object_get(result, "boxes");
    if (args_has(args, OPT_JSON)) {
        print_json(result);
        return print_flush(e);
    }
    for (size_t i = 0; i < json_array_size(boxes); i++)
        print_line("%s", field_text(json_array_get(boxes, i), "id"));
    if (print_flush(e) < 0)
        return -1;
    print_warnings(json_array_get(boxes, 0));
    if (!field_is_true(result, "processes") && !args_has(args, OPT_FILES_ONLY))
        print_note("in this tier a fork has its parent's files, and no processes");
    return 0;
}

static int fork_box(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_FREE char *out_path = NULL;
    if (args_has(args, OPT_OUT) && args_number(args, OPT_COUNT, 1) != 1)
        return args_misused(args, e, "--out names one directory, so it is for one fork");
    if (args_has(args, OPT_OUT) && !(out_path = out_dir_check(args_text(args, OPT_OUT), e)))
        return -1;
    AUTO_JSON json_t *body = compose(args);
    AUTO_JSON json_t *result = request_fork(conn, args->operands[0], body, e);
    if (!result)
        return -1;
    const json_t *boxes = json_object_get(result, "boxes");
    const char *first = field_text(json_array_get(boxes, 0), "id");
    if ((!out_path || out_record_save(conn, first, out_path, e) == 0) &&
        announce(args, result, e) == 0)
        return 0;
    for (size_t i = 0; i < json_array_size(boxes); i++)
        api_box_do(conn, API_DELETE, field_text(json_array_get(boxes, i), "id"), "",
                   &(struct err){0});
    return -1;
}

const struct command COMMAND_FORK = {
    .name = "fork",
    .usage = "ID [-n N] [OPTIONS]",
    .summary = "Make copies of a box as it is now, and print their ids",
    .details = "A fork has its parent's limits, grants, secrets and variables. Options can only\n"
               "narrow those: --allow and --secret list what it keeps. With -n, --name NAME gives\n"
               "NAME-1, NAME-2 and so on. Either all the forks are made, or none.\n"
               "Forks share their parent's budget; --budget gives each a cap within that.\n"
               "Under gvisor and microvm a fork also has its parent's running processes.",
    .examples = "hutch fork work -n 3\n"
                "hutch fork work --name try --memory 512M --allow @pip --ttl 10m",
    .options = OPTION(OPT_COUNT) | OPTION(OPT_FILES_ONLY) | OPTION(OPT_ENV) | OPTION(OPT_JSON) |
               OPTION(OPT_OUT) | OPTION(OPT_ALLOW) | OPTION(OPT_SECRET) | OPTION(OPT_CPUS) |
               OPTION(OPT_MEMORY) | OPTION(OPT_DISK) | OPTION(OPT_PIDS) | OPTION(OPT_TTL) |
               OPTION(OPT_PERSISTENT) | OPTION(OPT_IDLE) | OPTION(OPT_ROOT) | OPTION(OPT_NAME) |
               OPTION(OPT_LABEL) | OPTION(OPT_ISOLATION) | OPTION(OPT_BUDGET),
    .min_operands = 1,
    .max_operands = 1,
    .run = fork_box,
};
