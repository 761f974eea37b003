#include "cli/snapshot/commands.h"

#include "base/mem.h"
#include "cli/api.h"
#include "cli/fields.h"
#include "cli/image/archive.h"
#include "cli/listing.h"
#include "cli/print.h"

#include <string.h>

static struct buf snapshot_url(const char *name, const char *suffix)
{
    return api_item_url("/v1/snapshots/", name, suffix);
}

static int check_operand(const struct args *args, const char *name, struct err *e)
{
    return *name ? 0 : args_misused(args, e, "a snapshot's name cannot be empty");
}

static struct unit_text size_at(const json_t *snapshot, const char *key)
{
    uint64_t size = (uint64_t)json_integer_at(snapshot, key);
    return size ? units_size(size) : (struct unit_text){"-"};
}

static void add_snapshot(struct table *table, const json_t *snapshot)
{
    AUTO_FREE char *tier = mem_format("%s%s", json_text_at(snapshot, "isolation", "-"),
                                      field_is_true(snapshot, "emulated") ? " (emulated)" : "");
    table_add_row(table, (const char *[]){field_text(snapshot, "name"),
                                          json_text_at(snapshot, "box", "imported"),
                                          json_text_at(snapshot, "image", "-"), tier,
                                          size_at(snapshot, "size").text,
                                          size_at(snapshot, "memory_size").text,
                                          field_time_from_now(snapshot, "created_at").text});
}

static int list(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/snapshots");
    static const char *const heading[] = {"NAME", "BOX",    "IMAGE", "ISOLATION",
                                          "SIZE", "MEMORY", "AGE",   NULL};
    return listing_show(args, conn, &url, heading, add_snapshot, e);
}

static int remove_each(const struct args *args, struct conn *conn, struct err *e)
{
    int status = 0;
    for (const char *const *name = args->operands; *name; name++) {
        AUTO_BUF struct buf url = snapshot_url(*name, "");
        AUTO_JSON json_t *answer =
            check_operand(args, *name, e) < 0 ? NULL : api_call(conn, API_DELETE, &url, NULL, e);
        if (!answer) {
            print_error(e);
            status = EXIT_HUTCH_FAILED;
        }
    }
    return status;
}

static void explain_export(const struct args *args, const json_t *snapshot)
{
    const char *name = args->operands[0];
    bool has_memory = field_is_true(snapshot, "processes") && !args_has(args, OPT_FILES_ONLY);
    bool is_oci = strcmp(args_text(args, OPT_FORMAT) ?: "oci", "oci") == 0;
    if (has_memory && is_oci)
        print_note("the archive has the box's memory, with its variables and all that it has read; "
                   "--files-only leaves that out");
    else if (has_memory)
        print_note("the archive has no memory, which goes only with the format oci");
    if (field_is_true(snapshot, "on_host") && !args_has(args, OPT_WHOLE))
        print_note("%s is based on `host`, so the archive has only what the box changed; --whole "
                   "adds this machine's /usr, for use %s",
                   name,
                   has_memory && is_oci ? "on a machine with other programs" : "outside hutch");
}

static int export(const struct args *args, struct conn *conn, struct err *e)
{
    const char *name = args->operands[0];
    if (check_operand(args, name, e) < 0)
        return -1;
    AUTO_BUF struct buf record = snapshot_url(name, ""), url = snapshot_url(name, "/export");
    AUTO_JSON json_t *snapshot = api_call(conn, API_GET, &record, NULL, e);
    api_query(&url, "format", args_text(args, OPT_FORMAT));
    api_query(&url, "whole", args_has(args, OPT_WHOLE) ? "true" : NULL);
    api_query(&url, "files_only", args_has(args, OPT_FILES_ONLY) ? "true" : NULL);
    if (!snapshot || archive_download(conn, &url, args->operands[1], e) < 0)
        return -1;
    explain_export(args, snapshot);
    return 0;
}

static int import(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/snapshots");
    api_query(&url, "name", args->operands[1]);
    api_query(&url, "files_only", args_has(args, OPT_FILES_ONLY) ? "true" : NULL);
    AUTO_JSON json_t *snapshot = archive_upload(conn, &url, args->operands[0], e);
    if (!snapshot)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(snapshot);
    else
        print_line("%s", field_text(snapshot, "name"));
    return 0;
}

static const struct command LIST = {
    .name = "snapshots ls",
    .usage = "[OPTIONS]",
    .summary = "List snapshots",
    .examples = "hutch snapshots ls --json",
    .options = OPTION(OPT_JSON),
    .run = list,
};

static const struct command REMOVE = {
    .name = "snapshots rm",
    .usage = "NAME...",
    .summary = "Delete snapshots; boxes that were made from them live on",
    .examples = "hutch snapshots rm prepared",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = remove_each,
};

static const struct command EXPORT = {
    .name = "snapshots export",
    .usage = "NAME [FILE] [OPTIONS]",
    .summary = "Write a snapshot as an image archive, to FILE or to stdout",
    .details = "A snapshot's memory goes with it, unless the format is docker or tar.",
    .examples = "hutch snapshots export prepared prepared.tar\n"
                "hutch snapshots export prepared --format docker | docker load",
    .options = OPTION(OPT_FORMAT) | OPTION(OPT_WHOLE) | OPTION(OPT_FILES_ONLY),
    .min_operands = 1,
    .max_operands = 2,
    .run = export,
};

static const struct command IMPORT = {
    .name = "snapshots import",
    .usage = "FILE [NAME] [OPTIONS]",
    .summary = "Add a snapshot from an archive, and print its name",
    .details =
        "FILE may be - for stdin. Without NAME, it keeps the name that it was exported with,\n"
        "if that is free.",
    .examples = "hutch snapshots import prepared.tar\n"
                "hutch create --image prepared",
    .options = OPTION(OPT_FILES_ONLY) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 2,
    .run = import,
};

const struct command COMMAND_SNAPSHOTS = {
    .name = "snapshots",
    .usage = "ls|rm|export|import ...",
    .summary = "List, delete and move snapshots",
    .details = "`hutch snapshot` takes one, and --image NAME makes a box from it.",
    .examples = "hutch snapshots ls\n"
                "hutch snapshots export prepared prepared.tar",
    .actions = (const struct command *const[]){&LIST, &REMOVE, &EXPORT, &IMPORT, NULL},
};
