#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/listing.h"
#include "cli/print.h"
#include "cli/project/project.h"

static void add_box(struct table *table, const json_t *box)
{
    bool ended = field_is(box, "state", "ended");
    const char *why = ended                           ? field_text(box, "reason")
                      : field_is_true(box, "on_disk") ? "on disk"
                      : field_is(box, "state", "paused") && field_is(box, "paused_by", "idle")
                          ? "idle"
                          : NULL;
    AUTO_FREE char *state = why ? mem_format("%s (%s)", field_text(box, "state"), why)
                                : mem_strdup(field_text(box, "state"));
    AUTO_FREE char *isolation = mem_format("%s%s", field_text(box, "isolation"),
                                           field_is_true(box, "emulated") ? " (emulated)" : "");
    struct unit_text age = field_time_from_now(box, "created_at");
    struct unit_text left = field_time_from_now(box, "expires_at");
    AUTO_BUF struct buf labels = {.max = MIB(1)};
    field_put_pairs(&labels, json_object_get(box, "labels"));
    bool is_endless = json_is_null(json_object_get(box, "expires_at"));
    table_add_row(table, (const char *[]){field_text(box, "id"), json_text_at(box, "name", "-"),
                                          state, field_text(box, "image"), isolation, age.text,
                                          ended || is_endless ? "-" : left.text,
                                          field_text(box, "workflow"),
                                          labels.len ? buf_str(&labels) : "-"});
}

static int ls(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/boxes");
    api_query(&url, "all", args_has(args, OPT_ALL) ? "true" : NULL);
    api_query_selectors(&url, args);
    AUTO_JSON json_t *boxes = api_list(conn, &url, e);
    if (!boxes)
        return -1;
    static const char *const heading[] = {"ID",  "NAME", "STATE",    "IMAGE",  "ISOLATION",
                                          "AGE", "LEFT", "WORKFLOW", "LABELS", NULL};
    listing_print(args, boxes, heading, add_box);
    if (args_has(args, OPT_JSON))
        return 0;
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        const json_t *box = json_array_get(boxes, i);
        if (field_is(box, "state", "failed"))
            print_note("box %s could not be started again, and its files are kept: %s",
                       field_text(box, "id"), field_text(box, "detail"));
    }
    project_note_unapplied(conn);
    return 0;
}

const struct command COMMAND_LS = {
    .name = "ls",
    .usage = "[OPTIONS]",
    .summary = "List boxes",
    .examples = "hutch ls\n"
                "hutch ls --all --label team=docs --json",
    .options = OPTION(OPT_ALL) | SELECTOR_OPTIONS | OPTION(OPT_JSON),
    .run = ls,
};
