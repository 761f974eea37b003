#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/listing.h"
#include "cli/print.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

#define SCOPE_OPTIONS                                                                              \
    (OPTION(OPT_WITH_SESSION) | OPTION(OPT_WITH_WORKFLOW) | OPTION(OPT_TOOL) |                     \
     OPTION(OPT_WITH_PRINCIPAL) | OPTION(OPT_JSON))
#define SCOPE_USAGE "ID | --session NAME | --workflow NAME | --tool NAME [OPTIONS]"

struct scope {
    const char *kind, *name;
};

static int read_scope(const struct args *args, struct scope *out, struct err *e)
{
    const struct scope all[] = {
        {"box", args->operands[0]},
        {"session", args_text(args, OPT_WITH_SESSION)},
        {"workflow", args_text(args, OPT_WITH_WORKFLOW)},
        {"tool", args_text(args, OPT_TOOL)},
    };
    *out = all[0];
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        if (all[i].name)
            *out = all[i];
    if (args->operand_count + args_count(args, OPT_WITH_SESSION) +
            args_count(args, OPT_WITH_WORKFLOW) + args_count(args, OPT_TOOL) ==
        1)
        return 0;
    return args_misused(args, e, "`hutch %s` needs one box, session, workflow or tool",
                        args->command->name);
}

static void print_outcome(const json_t *outcome, const char *done)
{
    const json_t *boxes = json_object_get(outcome, "boxes");
    print_line("%s %s %s (%s)", done, field_text(outcome, "kind"), field_text(outcome, "name"),
               field_text(outcome, "id"));
    for (size_t i = 0; i < json_array_size(boxes); i++)
        print_line("  %s  %s", field_text(json_array_get(boxes, i), "id"),
                   field_text(json_array_get(boxes, i), "state"));
    print_warnings(outcome);
}

static int stop(const struct args *args, struct conn *conn, struct err *e)
{
    struct scope scope;
    if (read_scope(args, &scope, e) < 0)
        return -1;
    AUTO_JSON json_t *body =
        json_pack("{s:o,s:b,s:s*,s:s*}", scope.kind, json_lossy(slice_str(scope.name)), "freeze",
                  args_has(args, OPT_FREEZE), "principal", args_text(args, OPT_WITH_PRINCIPAL),
                  "reason", args_text(args, OPT_REASON));
    AUTO_BUF struct buf url = api_url("/v1/stops");
    AUTO_JSON json_t *outcome = api_call(conn, API_POST, &url, body, e);
    if (!outcome)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(outcome);
    else
        print_outcome(outcome, args_has(args, OPT_FREEZE) ? "froze" : "stopped");
    return 0;
}

static json_t *find_stops(const struct args *args, struct conn *conn, struct scope scope,
                          struct err *e)
{
    AUTO_JSON json_t *box = NULL;
    if (args->operand_count && !(box = api_box_call(conn, API_GET, scope.name, "", e))) {
        bool is_own_id = e->kind == &ERR_NO_BOX && text_starts_with(scope.name, "stop-");
        return is_own_id ? json_pack("[{s:o}]", "id", json_lossy(slice_str(scope.name))) : NULL;
    }
    AUTO_BUF struct buf url = api_url("/v1/stops");
    api_query(&url, scope.kind, box ? field_text(box, "id") : scope.name);
    api_query(&url, "principal", args_text(args, OPT_WITH_PRINCIPAL));
    AUTO_JSON json_t *stops = api_list(conn, &url, e);
    if (!stops || json_array_size(stops))
        return json_incref(stops);
    err_set(e, &ERR_NOT_FOUND, "%s '%.100s' has no stop of its own", scope.kind, scope.name);
    if (json_object_get(box, "stop"))
        err_remedy(e, "A wider one keeps it: `hutch unstop %s` lifts that.",
                   field_text(box, "stop"));
    else
        err_remedy(e, "List the stops in force with `hutch stops`.");
    return NULL;
}

static int unstop(const struct args *args, struct conn *conn, struct err *e)
{
    struct scope scope;
    AUTO_JSON json_t *stops =
        read_scope(args, &scope, e) < 0 ? NULL : find_stops(args, conn, scope, e);
    if (!stops)
        return -1;
    AUTO_JSON json_t *lifted = json_array();
    int status = 0;
    for (size_t i = 0; i < json_array_size(stops); i++) {
        AUTO_BUF struct buf url =
            api_item_url("/v1/stops/", field_text(json_array_get(stops, i), "id"), "");
        AUTO_JSON json_t *outcome = api_call(conn, API_DELETE, &url, NULL, e);
        if (!outcome) {
            print_error(e);
            status = EXIT_HUTCH_FAILED;
        } else if (args_has(args, OPT_JSON)) {
            json_array_append(lifted, outcome);
        } else {
            print_outcome(outcome, "lifted the stop of");
        }
    }
    if (json_array_size(lifted))
        print_json(lifted);
    return status;
}

static void add_row(struct table *table, const json_t *entry)
{
    const json_t *by = json_object_get(entry, "by");
    const char *key = field_text(by, "key");
    AUTO_FREE char *who =
        mem_format("%s%s%s", field_text(by, "principal"), *key ? ", key " : "", key);
    table_add_row(table, (const char *[]){
                             field_text(entry, "id"), field_text(entry, "kind"),
                             field_text(entry, "name"), json_text_at(entry, "principal", "(all)"),
                             field_is_true(entry, "freeze") ? "yes" : "no",
                             field_text(entry, "created_at"), who, field_text(entry, "reason")});
}

static int list(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/stops");
    api_query_selectors(&url, args);
    api_query(&url, "tool", args_text(args, OPT_TOOL));
    api_query(&url, "principal", args_text(args, OPT_WITH_PRINCIPAL));
    static const char *const heading[] = {"ID",    "KIND", "NAME",   "PRINCIPAL", "FROZEN",
                                          "SINCE", "BY",   "REASON", NULL};
    return listing_show(args, conn, &url, heading, add_row, e);
}

static const struct command STOP = {
    .name = "stop",
    .usage = SCOPE_USAGE,
    .summary = "End the work in one scope, and refuse more until it is lifted",
    .details =
        "It returns once the processes have ended, the connections are closed and minted secrets\n"
        "are revoked. A persistent box keeps its files. With --freeze every box is kept as it is,\n"
        "and `hutch cp`, `diff` and `snapshot` work on it. The owner's stop is for every\n"
        "principal, unless --principal names one.",
    .examples = "hutch stop work\n"
                "hutch stop --workflow nightly --freeze --reason 'odd traffic'\n"
                "hutch stop --tool tickets.comment",
    .options = SCOPE_OPTIONS | OPTION(OPT_FREEZE) | OPTION(OPT_REASON),
    .max_operands = 1,
    .run = stop,
};

static const struct command UNSTOP = {
    .name = "unstop",
    .usage = SCOPE_USAGE,
    .summary = "Lift a stop",
    .details = "Frozen boxes carry on, and persistent ones start again. ID is a box or a stop.",
    .examples = "hutch unstop --workflow nightly\n"
                "hutch unstop stop-3f9c01d2ab47",
    .options = SCOPE_OPTIONS,
    .max_operands = 1,
    .run = unstop,
};

static const struct command STOPS = {
    .name = "stops",
    .usage = "[OPTIONS]",
    .summary = "List the stops in force",
    .examples = "hutch stops --json",
    .options = SCOPE_OPTIONS,
    .run = list,
};

const struct command *const STOP_COMMANDS[] = {&STOP, &UNSTOP, &STOPS, NULL};
