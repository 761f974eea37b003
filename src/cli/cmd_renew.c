#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/new_process.h"
#include "cli/print.h"

static int renew(const struct args *args, struct conn *conn, struct err *e)
{
    if (!args_has(args, OPT_NEW_TTL))
        return args_misused(args, e, "`hutch renew` needs --ttl");
    AUTO_BUF struct buf url = api_box_url(args->operands[0], "/renew");
    AUTO_JSON json_t *body =
        json_pack("{s:o}", "ttl", json_duration(args_number(args, OPT_NEW_TTL, 0)));
    AUTO_JSON json_t *box = api_call(conn, API_POST, &url, body, e);
    if (!box)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(box);
    else
        print_line("%s expires at %s", field_text(box, "id"), field_text(box, "expires_at"));
    return 0;
}

const struct command COMMAND_RENEW = {
    .name = "renew",
    .usage = "ID --ttl DURATION",
    .summary = "Give a box a new deadline, counted from now",
    .examples = "hutch renew work --ttl 2h",
    .options = OPTION(OPT_NEW_TTL) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = renew,
};
