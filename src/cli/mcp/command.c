#include "cli/command.h"

static int refuse(const struct args *args, struct conn *conn, struct err *e)
{
    (void)args, (void)conn;
    err_set(e, &ERR_UNSUPPORTED, "`hutch mcp` is not available in this version");
    return err_remedy(e, "See `hutch --help` for the commands that are.");
}

const struct command COMMAND_MCP = {
    .name = "mcp", .usage = "", .summary = "Not available", .examples = "hutch mcp", .run = refuse};
