#include "cli/api.h"
#include "cli/fields.h"
#include "cli/image/commands.h"
#include "cli/listing.h"

static void add_image(struct table *table, const json_t *image)
{
    const json_t *names = json_object_get(image, "names");
    struct short_id id = image_short_id(field_text(image, "id"));
    struct unit_text size = units_size((uint64_t)json_integer_at(image, "size"));
    struct unit_text age = field_time_from_now(image, "added_at");
    for (size_t i = 0; i < max_u64(json_array_size(names), 1); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        table_add_row(table, (const char *[]){name ? name : "-", id.text, size.text, age.text,
                                              field_is_true(image, "on_host") ? IMAGE_HOST : "-"});
    }
}

static int ls(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/images");
    api_query(&url, "all", args_has(args, OPT_ALL) ? "true" : NULL);
    static const char *const heading[] = {"NAME", "ID", "SIZE", "AGE", "ON", NULL};
    return listing_show(args, conn, &url, heading, add_image, e);
}

const struct command COMMAND_IMAGE_LS = {
    .name = "image ls",
    .usage = "[OPTIONS]",
    .summary = "List images",
    .details = "--all adds those without a name, such as a build's steps.",
    .examples = "hutch image ls\n"
                "hutch image ls --all --json",
    .options = OPTION(OPT_ALL) | OPTION(OPT_JSON),
    .run = ls,
};
