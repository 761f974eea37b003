#include "cli/api.h"
#include "cli/fields.h"
#include "cli/image/commands.h"
#include "cli/image/obtain.h"
#include "cli/print.h"

static void note_deferral(const json_t *removal)
{
    if (field_is_true(removal, "deferred"))
        print_note("the space is freed once the pulls, builds and transfers under way have ended");
}

static int remove_one(struct conn *conn, const char *name, struct err *e)
{
    AUTO_BUF struct buf url = image_url(name, "");
    AUTO_JSON json_t *removal =
        image_check_operand(name, e) < 0 ? NULL : api_call(conn, API_DELETE, &url, NULL, e);
    note_deferral(removal);
    return removal ? 0 : -1;
}

static int rm(const struct args *args, struct conn *conn, struct err *e)
{
    int status = 0;
    for (size_t i = 0; i < args->operand_count; i++) {
        if (remove_one(conn, args->operands[i], e) < 0) {
            print_error(e);
            status = EXIT_HUTCH_FAILED;
        }
    }
    return status;
}

static int prune(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/images/prune");
    AUTO_JSON json_t *removal = api_call(conn, API_POST, &url, NULL, e);
    if (!removal)
        return -1;
    size_t count = json_array_size(json_object_get(removal, "images"));
    if (args_has(args, OPT_JSON))
        print_json(removal);
    else
        print_line("removed %zu image%s, and freed %s", count, count == 1 ? "" : "s",
                   units_size((uint64_t)json_integer_at(removal, "freed")).text);
    note_deferral(removal);
    return 0;
}

const struct command COMMAND_IMAGE_RM = {
    .name = "image rm",
    .usage = "NAME...",
    .summary = "Remove names, and each image with its last one",
    .details =
        "An id removes the image with all its names. An image that a box or a snapshot uses\n"
        "is refused.",
    .examples = "hutch image rm debian:12",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = rm,
};

const struct command COMMAND_IMAGE_PRUNE = {
    .name = "image prune",
    .usage = "[OPTIONS]",
    .summary = "Remove unnamed images, the build cache and unfinished downloads",
    .details = "What a box or a snapshot uses is kept.",
    .examples = "hutch image prune",
    .options = OPTION(OPT_JSON),
    .run = prune,
};
