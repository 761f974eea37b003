#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"

static int print_view(const struct args *args, bool with_control, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(args->operands[0], "/desktop/view");
    AUTO_JSON json_t *body = json_pack("{s:b}", "control", with_control);
    AUTO_JSON json_t *view = api_call(conn, API_POST, &url, body, e);
    if (!view)
        return -1;
    if (args_has(args, OPT_JSON)) {
        print_json(view);
        return 0;
    }
    print_line("%s", field_text(view, "url"));
    if (with_control)
        print_note("the agent's input is refused until `hutch desktop hand-back %s`",
                   args->operands[0]);
    return 0;
}

static int view(const struct args *args, struct conn *conn, struct err *e)
{
    return print_view(args, false, conn, e);
}

static int take_over(const struct args *args, struct conn *conn, struct err *e)
{
    return print_view(args, true, conn, e);
}

static int hand_back(const struct args *args, struct conn *conn, struct err *e)
{
    return api_box_do(conn, API_DELETE, args->operands[0], "/desktop/control", e);
}

static const struct command VIEW = {
    .name = "desktop view",
    .usage = "ID [OPTIONS]",
    .summary = "Print a private URL at which to watch the screen",
    .details = "It takes no input. The desktop is started if it is not running.",
    .examples = "hutch desktop view work",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = view,
};

static const struct command TAKE_OVER = {
    .name = "desktop take-over",
    .usage = "ID [OPTIONS]",
    .summary = "Print a private URL with the mouse and keyboard, and refuse the agent's",
    .details = "The agent can still take screenshots, and run commands.",
    .examples = "hutch desktop take-over work",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = take_over,
};

static const struct command HAND_BACK = {
    .name = "desktop hand-back",
    .usage = "ID",
    .summary = "End that URL, and let the agent act again",
    .examples = "hutch desktop hand-back work",
    .min_operands = 1,
    .max_operands = 1,
    .run = hand_back,
};

const struct command COMMAND_DESKTOP = {
    .name = "desktop",
    .usage = "view|take-over|hand-back ID",
    .summary = "Watch a box's screen in your browser, or take it over",
    .details = "The box needs `--profile desktop`.",
    .examples = "hutch create --profile desktop --name work\n"
                "hutch desktop view work",
    .actions = (const struct command *const[]){&VIEW, &TAKE_OVER, &HAND_BACK, NULL},
};
