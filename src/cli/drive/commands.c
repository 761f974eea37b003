#include "cli/api.h"
#include "cli/command.h"
#include "cli/copy.h"
#include "cli/fields.h"
#include "cli/listing.h"
#include "cli/path.h"
#include "cli/print.h"
#include "cli/terminal.h"
#include "policy/drive.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int file_url(const struct args *args, const char *path, struct buf *url, struct err *e)
{
    if (drive_check_path(slice_str(path), e) < 0)
        return -1;
    *url = api_item_url("/v1/drive/", path, "");
    api_query(url, "version", args_text(args, OPT_VERSION));
    api_query(url, "if_version", args_text(args, OPT_IF_VERSION));
    api_query(url, "purge", args_has(args, OPT_PURGE) ? "true" : NULL);
    return 0;
}

static struct place local_place(const char *text)
{
    return (struct place){.side = strcmp(text, "-") == 0 ? PLACE_STDIO : PLACE_HOST,
                          .path = mem_strdup(text)};
}

static int put(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_PLACE struct place from = local_place(args->operands[0]);
    if (place_examine(conn, &from, true, e) < 0)
        return -1;
    if (from.type != PLACE_FILE) {
        err_set(e, &ERR_NOT_FILE, "%s is not a regular file", from.path);
        return err_remedy(e, "Pipe it in, as in `tar -c DIR | hutch drive put - NAME.tar`.");
    }
    const char *given = args->operand_count > 1 ? args->operands[1] : "";
    bool needs_name = !*given || given[strlen(given) - 1] == '/';
    if (needs_name && from.side == PLACE_STDIO)
        return args_misused(args, e, "stdin has no name, so PATH must be a file's");
    struct slice name = needs_name ? path_name(from.path) : slice_str("");
    AUTO_FREE char *path = mem_format("%s%.*s", given, (int)name.len, name.ptr);
    AUTO_BUF struct buf url = {0};
    AUTO_JSON json_t *entry = NULL;
    if (file_url(args, path, &url, e) < 0 ||
        copy_run(&from, &(struct place){.side = PLACE_DRIVE, .url = &url, .written = &entry}, e) <
            0)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(entry);
    else
        print_line("%s: version %" PRId64, path, json_integer_at(entry, "version"));
    return 0;
}

static int get(const struct args *args, struct conn *conn, struct err *e)
{
    const char *path = args->operands[0];
    AUTO_PLACE struct place to = local_place(args->operand_count > 1 ? args->operands[1] : "-");
    AUTO_BUF struct buf url = {0};
    if (file_url(args, path, &url, e) < 0 || place_examine(conn, &to, false, e) < 0)
        return -1;
    if (to.type == PLACE_DIRECTORY) {
        char *inside = path_join(to.path, path_name(path));
        free(to.path);
        to.path = inside;
    }
    const struct place from = {.side = PLACE_DRIVE, .url = &url, .type = PLACE_FILE, .mode = 0666};
    int result = copy_run(&from, &to, e);
    terminal_restore(result < 0);
    return result;
}

static void add_row(struct table *table, const json_t *entry)
{
    const json_t *by = json_object_get(entry, "by");
    const char *box = field_text(by, "box");
    AUTO_FREE char *version = mem_format("%" PRId64, json_integer_at(entry, "version"));
    AUTO_FREE char *who =
        mem_format("%s%s%s", field_text(by, "principal"), *box ? ", in box " : "", box);
    struct unit_text size = units_size((uint64_t)json_integer_at(entry, "size"));
    table_add_row(table, (const char *[]){field_text(entry, "path"), version,
                                          field_is_true(entry, "removed") ? "removed" : size.text,
                                          field_text(entry, "created_at"), who});
}

static int print_listing(const struct args *args, struct conn *conn, const char *selector,
                         struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/drive");
    api_query(&url, selector, args->operands[0]);
    api_query(&url, "all", args_has(args, OPT_REMOVED) ? "true" : NULL);
    static const char *const heading[] = {"PATH", "VERSION", "SIZE", "WRITTEN", "BY", NULL};
    return listing_show(args, conn, &url, heading, add_row, e);
}

static int list(const struct args *args, struct conn *conn, struct err *e)
{
    return print_listing(args, conn, "prefix", e);
}

static int show_history(const struct args *args, struct conn *conn, struct err *e)
{
    return print_listing(args, conn, "history", e);
}

static int remove_files(const struct args *args, struct conn *conn, struct err *e)
{
    for (size_t i = 0; i < args->operand_count; i++)
        if (drive_check_path(slice_str(args->operands[i]), e) < 0)
            return -1;
    for (size_t i = 0; i < args->operand_count; i++) {
        AUTO_BUF struct buf url = {0};
        AUTO_JSON json_t *entry = file_url(args, args->operands[i], &url, e) < 0
                                      ? NULL
                                      : api_call(conn, API_DELETE, &url, NULL, e);
        if (!entry)
            return -1;
    }
    return 0;
}

static const struct command PUT = {
    .name = "drive put",
    .usage = "FILE [PATH] [OPTIONS]",
    .summary = "Add a file, or a new version of one",
    .details =
        "FILE may be `-` for stdin. With no PATH, or one that ends in a slash, it keeps its name.",
    .examples = "hutch drive put summary.md reports/\n"
                "make report | hutch drive put - reports/today.txt --if-version 3",
    .options = OPTION(OPT_IF_VERSION) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 2,
    .run = put,
};

static const struct command GET = {
    .name = "drive get",
    .usage = "PATH [FILE] [OPTIONS]",
    .summary = "Print a file, or save it",
    .examples = "hutch drive get reports/summary.md\n"
                "hutch drive get reports/summary.md old.md --version 1",
    .options = OPTION(OPT_VERSION),
    .min_operands = 1,
    .max_operands = 2,
    .run = get,
};

static const struct command LIST = {
    .name = "drive ls",
    .usage = "[PREFIX] [OPTIONS]",
    .summary = "List the files, with who last wrote each",
    .examples = "hutch drive ls reports/",
    .options = OPTION(OPT_REMOVED) | OPTION(OPT_JSON),
    .max_operands = 1,
    .run = list,
};

static const struct command LOG = {
    .name = "drive log",
    .usage = "PATH [OPTIONS]",
    .summary = "List a file's versions",
    .examples = "hutch drive log reports/summary.md --json",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = show_history,
};

static const struct command REMOVE = {
    .name = "drive rm",
    .usage = "PATH... [OPTIONS]",
    .summary = "Remove files; their earlier versions stay, unless you purge them",
    .examples = "hutch drive rm reports/drafts/old.md\n"
                "hutch drive rm --purge dump.sql",
    .options = OPTION(OPT_IF_VERSION) | OPTION(OPT_PURGE),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = remove_files,
};

static const struct command DRIVE = {
    .name = "drive",
    .usage = "put|get|ls|log|rm ...",
    .summary = "Keep versioned files that outlive boxes",
    .details =
        "A box reaches them at http://hutch.internal/drive/PATH, as far as the `drive` rules of\n"
        "its profile allow.",
    .examples = "hutch drive put sales.csv data/\n"
                "hutch drive log reports/summary.md",
    .actions = (const struct command *const[]){&PUT, &GET, &LIST, &LOG, &REMOVE, NULL},
};

const struct command *const DRIVE_COMMANDS[] = {&DRIVE, NULL};
