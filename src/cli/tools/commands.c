#include "base/mem.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "cli/table.h"
#include "json/list.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_DIGEST = 12, SHOWN_DESCRIPTION = 70 };

static void describe_changes(const json_t *pin, struct buf *out)
{
    static const char *const kinds[] = {"changed", "added", "removed"};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        const json_t *names = json_object_get(pin, kinds[i]);
        if (json_array_size(names)) {
            buf_printf(out, "%s%s ", out->len ? "; " : "", kinds[i]);
            list_summarise(out, names);
        }
    }
}

static void print_pins(const json_t *pins)
{
    struct table t = {.columns = 5};
    table_add_row(&t, (const char *const[]){"SERVER", "DIGEST", "STATE", "TOOLS", "CHANGES"});
    size_t i;
    const json_t *pin;
    json_array_foreach (pins, i, pin) {
        AUTO_FREE char *digest = mem_format("%.*s", SHOWN_DIGEST, field_text(pin, "digest"));
        AUTO_FREE char *count = mem_format("%zu", json_array_size(json_object_get(pin, "tools")));
        AUTO_BUF struct buf changes = {.max = KIB(8)};
        describe_changes(pin, &changes);
        table_add_row(&t,
                      (const char *const[]){field_text(pin, "server"), digest,
                                            field_text(pin, "state"), count, buf_str(&changes)});
    }
    table_finish(&t);
}

static void print_tools(const json_t *tools)
{
    struct table t = {.columns = 3};
    table_add_row(&t, (const char *const[]){"TOOL", "ACTION", "DESCRIPTION"});
    size_t i;
    const json_t *tool;
    json_array_foreach (tools, i, tool) {
        const char *text = json_text_at(tool, "description", "");
        AUTO_FREE char *start =
            slice_dup(slice_of(text, min_u64(strcspn(text, "\n"), SHOWN_DESCRIPTION)));
        table_add_row(
            &t, (const char *const[]){field_text(tool, "name"), field_text(tool, "action"), start});
    }
    table_finish(&t);
}

static int list_of_box(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *listed = api_box_call(conn, API_GET, args->operands[0], "/tools", e);
    if (!listed)
        return -1;
    (args_has(args, OPT_JSON) ? print_json : print_tools)(json_object_get(listed, "tools"));
    size_t i;
    const json_t *server;
    json_array_foreach (json_object_get(listed, "servers"), i, server) {
        if (field_is(server, "state", "starting"))
            print_note("server `%s` is still starting", field_text(server, "name"));
        else if (!field_is(server, "state", "ready"))
            print_note("%s", field_text(server, "message"));
    }
    return 0;
}

static int list(const struct args *args, struct conn *conn, struct err *e)
{
    if (args->operand_count)
        return list_of_box(args, conn, e);
    AUTO_BUF struct buf url = api_url("/v1/tools");
    AUTO_JSON json_t *pins = api_list(conn, &url, e);
    if (pins)
        (args_has(args, OPT_JSON) ? print_json : print_pins)(pins);
    return pins ? 0 : -1;
}

static int accept_tools(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_item_url("/v1/tools/", args->operands[0], "/accept");
    AUTO_JSON json_t *body =
        json_pack("{s:o*}", "digest",
                  args->operand_count > 1 ? json_lossy(slice_str(args->operands[1])) : NULL);
    AUTO_JSON json_t *pin = api_call(conn, API_POST_ONCE, &url, body, e);
    if (pin && args_has(args, OPT_JSON))
        print_json(pin);
    else if (pin)
        print_line("%s: accepted %.*s", field_text(pin, "server"), SHOWN_DIGEST,
                   field_text(pin, "digest"));
    return pin ? 0 : -1;
}

static const struct command LIST = {
    .name = "tools ls",
    .usage = "[ID] [OPTIONS]",
    .summary = "List each server's pinned tools, or those that one box may call",
    .examples = "hutch tools ls\n"
                "hutch tools ls --json\n"
                "hutch tools ls reviewer",
    .options = OPTION(OPT_JSON),
    .max_operands = 1,
    .run = list,
};

static const struct command ACCEPT = {
    .name = "tools accept",
    .usage = "SERVER [DIGEST] [OPTIONS]",
    .summary = "Accept the changed tools of a server that is held",
    .examples = "hutch tools accept tickets",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 2,
    .run = accept_tools,
};

static const struct command TOOLS = {
    .name = "tools",
    .usage = "ls|accept ...",
    .summary = "See the brokered tools, and accept a server that has changed",
    .details = "A box calls them at http://hutch.internal/mcp, as far as the `tools` rules of its\n"
               "profile allow.",
    .examples = "hutch tools ls\n"
                "hutch tools accept tickets",
    .actions = (const struct command *const[]){&LIST, &ACCEPT, NULL},
};

const struct command *const TOOL_COMMANDS[] = {&TOOLS, NULL};
