#include "base/mem.h"
#include "base/text.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/input.h"
#include "cli/listing.h"
#include "cli/memory/project_name.h"
#include "cli/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PLACE_OPTIONS                                                                              \
    (OPTION(OPT_WITH_PRINCIPAL) | OPTION(OPT_WITH_WORKFLOW) | OPTION(OPT_WITH_SESSION) |           \
     OPTION(OPT_WITH_PROJECT) | OPTION(OPT_WITH_RISK) | OPTION(OPT_JSON))

enum { SHOWN_OF_A_TEXT = 80 };

/* A directory, or else the name that a listing shows. The caller frees it. */
static char *project_of(const struct args *args)
{
    const char *given = args_text(args, OPT_WITH_PROJECT);
    AUTO_FREE char *directory = given ? realpath(given, NULL) : NULL;
    if (directory)
        return project_name_of(directory);
    return given ? mem_strdup(given) : NULL;
}

static int add(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf text = {.max = KIB(64)};
    if (strcmp(args->operands[0], "-") != 0)
        buf_printf(&text, "%s", args->operands[0]);
    else if (input_read(STDIN_FILENO, "stdin", &text, e) < 0)
        return -1;
    AUTO_FREE char *project = project_of(args);
    AUTO_JSON json_t *body = json_pack(
        "{s:s%,s:s*,s:s*,s:s*,s:s*,s:s*,s:s*,s:s*,s:s*,s:b}", "text", buf_str(&text), text.len,
        "scope", args_text(args, OPT_SCOPE), "principal", args_text(args, OPT_WITH_PRINCIPAL),
        "workflow", args_text(args, OPT_WITH_WORKFLOW), "session",
        args_text(args, OPT_WITH_SESSION), "project", project, "risk",
        args_text(args, OPT_WITH_RISK), "ttl", args_text(args, OPT_MEMORY_TTL), "on_behalf_of",
        args_text(args, OPT_ON_BEHALF_OF), "untrusted", args_has(args, OPT_UNTRUSTED));
    if (!body || text.overflowed)
        return args_misused(args, e, "a memory must be at most 8192 bytes of UTF-8");
    AUTO_BUF struct buf url = api_url("/v1/memory");
    AUTO_JSON json_t *entry = api_call(conn, API_POST_ONCE, &url, body, e);
    if (!entry)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(entry);
    else
        print_line("%s", field_text(entry, "id"));
    return 0;
}

static void put_scope(struct buf *out, const json_t *scope)
{
    static const char *const members[] = {"principal", "on_behalf_of", "workflow",
                                          "project",   "session",      "risk"};
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        if (*field_text(scope, members[i]))
            buf_printf(out, "%s%s=%s", out->len ? " " : "", members[i],
                       field_text(scope, members[i]));
}

static void add_row(struct table *table, const json_t *entry)
{
    const json_t *writer = json_object_get(entry, "provenance");
    AUTO_BUF struct buf scope = {.max = KIB(4)};
    put_scope(&scope, json_object_get(entry, "scope"));
    const char *text = field_text(entry, "text");
    size_t len = min_u64(strcspn(text, "\n"), SHOWN_OF_A_TEXT);
    while (len && !text_is_utf8(slice_of(text, len)))
        len--;
    AUTO_FREE char *start = mem_format("%.*s%s", (int)len, text, text[len] ? "..." : "");
    table_add_row(table, (const char *[]){field_text(entry, "id"), buf_str(&scope),
                                          json_text_at(writer, "session", "-"),
                                          field_is_true(writer, "untrusted") ? "no" : "yes",
                                          field_time_from_now(entry, "expires_at").text, start});
}

static int list(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/memory"), query = {.max = KIB(4)};
    for (size_t i = 0; i < args->operand_count; i++)
        buf_printf(&query, "%s%s", i ? " " : "", args->operands[i]);
    if (query.overflowed)
        return args_misused(args, e, "a query can be at most 1024 bytes");
    AUTO_FREE char *project = project_of(args);
    api_query(&url, "query", args->operand_count ? buf_str(&query) : NULL);
    api_query_selectors(&url, args);
    api_query(&url, "principal", args_text(args, OPT_WITH_PRINCIPAL));
    api_query(&url, "project", project);
    api_query(&url, "risk", args_text(args, OPT_WITH_RISK));
    static const char *const heading[] = {"ID",         "SCOPE", "WRITTEN IN", "TRUSTED",
                                          "EXPIRES IN", "TEXT",  NULL};
    return listing_show(args, conn, &url, heading, add_row, e);
}

static json_t *call_entry(struct conn *conn, enum api_method method, const char *id, struct err *e)
{
    AUTO_BUF struct buf url = api_item_url("/v1/memory/", id, "");
    return api_call(conn, method, &url, NULL, e);
}

static int show(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *entry = call_entry(conn, API_GET, args->operands[0], e);
    if (!entry)
        return -1;
    if (args_has(args, OPT_JSON)) {
        print_json(entry);
        return 0;
    }
    const json_t *writer = json_object_get(entry, "provenance");
    AUTO_BUF struct buf scope = {.max = KIB(4)}, sources = {.max = KIB(4)};
    put_scope(&scope, json_object_get(entry, "scope"));
    field_put_list(&sources, json_object_get(writer, "sources"));
    print_line("scope      %s", buf_str(&scope));
    const char *user = field_text(writer, "on_behalf_of");
    print_line("written    %s by %s%s%s, box %s, session %s", field_text(entry, "created_at"),
               field_text(writer, "principal"), *user ? " for " : "", user,
               json_text_at(writer, "box", "-"), json_text_at(writer, "session", "-"));
    print_line("untrusted  %s", sources.len ? buf_str(&sources) : "no");
    print_line("expires    %s", field_text(entry, "expires_at"));
    /* Indented, so that no line of it can pass for one of those. */
    struct slice rest = slice_str(field_text(entry, "text")), line;
    for (bool more = true; more;) {
        more = slice_split(&rest, '\n', &line);
        print_line("  %.*s", (int)line.len, (const char *)line.ptr);
    }
    return 0;
}

static int remove_entries(const struct args *args, struct conn *conn, struct err *e)
{
    for (size_t i = 0; i < args->operand_count; i++) {
        AUTO_JSON json_t *answer = call_entry(conn, API_DELETE, args->operands[i], e);
        if (!answer)
            return -1;
    }
    return 0;
}

static int purge(const struct args *args, struct conn *conn, struct err *e)
{
    if (args_count(args, OPT_WITH_SESSION) != 1)
        return args_misused(args, e, "`hutch memory purge` needs one --session");
    AUTO_JSON json_t *body = json_pack("{s:s,s:s*}", "session", args_text(args, OPT_WITH_SESSION),
                                       "principal", args_text(args, OPT_WITH_PRINCIPAL));
    AUTO_BUF struct buf url = api_url("/v1/memory/purge");
    AUTO_JSON json_t *answer = api_call(conn, API_POST, &url, body, e);
    if (!answer)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(answer);
    else
        print_line("purged %" PRId64, json_integer_at(answer, "purged"));
    return 0;
}

static const struct command ADD = {
    .name = "memory add",
    .usage = "TEXT [OPTIONS]",
    .summary = "Write a memory, and print its id",
    .details =
        "TEXT may be `-` for stdin. A box finds it only if its principal, workflow, project,\n"
        "risk, --on-behalf-of and kind of scope are all as given here.",
    .examples = "hutch memory add --workflow triage --risk medium 'Releases are cut on Tuesdays'",
    .options = PLACE_OPTIONS | OPTION(OPT_SCOPE) | OPTION(OPT_MEMORY_TTL) | OPTION(OPT_UNTRUSTED) |
               OPTION(OPT_ON_BEHALF_OF),
    .min_operands = 1,
    .max_operands = 1,
    .run = add,
};

static const struct command LIST = {
    .name = "memory ls",
    .usage = "[OPTIONS]",
    .summary = "List memories, newest first",
    .examples = "hutch memory ls --workflow triage",
    .options = PLACE_OPTIONS,
    .run = list,
};

static const struct command SEARCH = {
    .name = "memory search",
    .usage = "WORD... [OPTIONS]",
    .summary = "List the memories that have any of these words, best first",
    .examples = "hutch memory search release schedule --workflow triage",
    .options = PLACE_OPTIONS,
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = list,
};

static const struct command SHOW = {
    .name = "memory show",
    .usage = "ID [OPTIONS]",
    .summary = "Print one, with where it came from",
    .examples = "hutch memory show 9c1f03b27d4e6a58",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = show,
};

static const struct command REMOVE = {
    .name = "memory rm",
    .usage = "ID...",
    .summary = "Remove memories",
    .examples = "hutch memory rm 9c1f03b27d4e6a58",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = remove_entries,
};

static const struct command PURGE = {
    .name = "memory purge",
    .usage = "--session NAME [OPTIONS]",
    .summary = "Remove all that one session wrote, in every scope",
    .details = "Stop the session first, or it can write more.",
    .examples = "hutch memory purge --session run-42",
    .options = OPTION(OPT_WITH_SESSION) | OPTION(OPT_WITH_PRINCIPAL) | OPTION(OPT_JSON),
    .run = purge,
};

static const struct command MEMORY = {
    .name = "memory",
    .usage = "ls|search|show|add|rm|purge ...",
    .summary = "Look after what agents remember from one box to the next",
    .details = "A box whose profile has `memory` gets tools for it at http://hutch.internal/mcp.",
    .examples = "hutch memory search deploy --workflow triage\n"
                "hutch memory purge --session run-42",
    .actions = (const struct command *const[]){&LIST, &SEARCH, &SHOW, &ADD, &REMOVE, &PURGE, NULL},
};

const struct command *const MEMORY_COMMANDS[] = {&MEMORY, NULL};
