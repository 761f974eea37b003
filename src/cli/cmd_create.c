#include "cli/command.h"
#include "cli/new_box.h"
#include "cli/new_process.h"

static int refuse_process_options(const struct args *args, struct err *e)
{
    for (size_t i = 0; i < args->option_count; i++) {
        enum option_id id = args->options[i].id;
        if (PROCESS_OPTIONS & OPTION(id)) {
            err_set(e, &ERR_USAGE, "%s is for a main process, and there is none", OPTIONS[id].name);
            return err_remedy(e, "Add `-- CMD`, or pass it to `hutch exec`.%s",
                              id == OPT_TIMEOUT ? " The box's own limit is --ttl." : "");
        }
    }
    return 0;
}

static int create(const struct args *args, struct conn *conn, struct err *e)
{
    bool has_main = *args->argv || args_has(args, OPT_COMMAND) || args_has(args, OPT_ENTRYPOINT);
    AUTO_JSON json_t *command = has_main ? new_process_request(args, false, e) : NULL;
    if (has_main ? !command : refuse_process_options(args, e) < 0)
        return -1;
    AUTO_NEW_BOX struct new_box plan = {0};
    if (new_box_prepare(args, &plan, e) < 0)
        return -1;
    if (command)
        json_object_set(plan.request, "main", command);
    return new_box_create_detached(conn, &plan, args_has(args, OPT_JSON), e);
}

const struct command COMMAND_CREATE = {
    .name = "create",
    .usage = "[OPTIONS] [--entrypoint] [-- CMD...]",
    .summary = "Make a box that lasts, and print its id",
    .details =
        "It lives until `hutch rm` or the end of its --ttl. CMD, if given, starts as its main\n"
        "process, and the box outlives it. `hutch rm` and `hutch wait` write --out.\n"
        "With --entrypoint that process is the image's ENTRYPOINT, followed by CMD or else by\n"
        "the image's own.",
    .examples = "id=$(hutch create --ttl 15m --memory 1G)\n"
                "hutch create --name review --policy policy.yaml --profile reviewer\n"
                "hutch create --name web --label team=docs -- python3 -m http.server",
    .options =
        BOX_OPTIONS | PROCESS_OPTIONS | OPTION(OPT_ENTRYPOINT) | OPTION(OPT_ENV) | OPTION(OPT_JSON),
    .takes_argv = true,
    .run = create,
};
