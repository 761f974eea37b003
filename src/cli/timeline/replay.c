#include "base/text.h"
#include "cli/access/remote.h"
#include "cli/api.h"
#include "cli/fields.h"
#include "cli/new_box.h"
#include "cli/print.h"
#include "cli/timeline/commands.h"
#include "cli/toolchain/toolchain.h"
#include "policy/compile.h"

#include <inttypes.h>
#include <string.h>

static void put_files(struct buf *out, json_t *files)
{
    if (json_is_object(files))
        field_put_pairs(out, files);
    else
        buf_printf(out, "none");
}

static void print_difference(const json_t *difference)
{
    const char *what = field_text(difference, "what");
    AUTO_BUF struct buf was = {.max = MIB(1)}, now = {.max = MIB(1)};
    bool is_files = strcmp(what, "files") == 0;
    if (is_files) {
        put_files(&was, json_object_get(difference, "was"));
        put_files(&now, json_object_get(difference, "now"));
    } else {
        field_put_value(&was, json_object_get(difference, "was"));
        field_put_value(&now, json_object_get(difference, "now"));
    }
    if (strcmp(what, "error") == 0)
        print_line("         it could not start: %s", buf_str(&now));
    else if (!text_starts_with(what, "std"))
        print_line("         %s: was %s, now %s", what, buf_str(&was), buf_str(&now));
    else if (strcmp(buf_str(&was), buf_str(&now)) == 0)
        print_line("         %s: as long as it was, with other content", what);
    else
        print_line("         %s: was %s bytes, now %s", what, buf_str(&was), buf_str(&now));
}

static void print_item(const json_t *item)
{
    const json_t *differences = json_object_get(item, "differences");
    if (field_is(item, "type", "omitted")) {
        print_text(stdout, STYLE_WARN, "not replayed:");
        print_line(" %s", field_text(item, "what"));
    } else if (field_is(item, "type", "command")) {
        bool differs = json_array_size(differences) > 0;
        print_text(stdout, differs ? STYLE_BAD : STYLE_GOOD, "%-7s", differs ? "DIFFERS" : "same");
        print_line("  %" PRId64 "  %s", json_integer_at(item, "process"),
                   field_text(item, "command"));
        for (size_t i = 0; i < json_array_size(differences); i++)
            print_difference(json_array_get(differences, i));
    } else {
        print_line("commands compared: %" PRId64 ", different: %" PRId64 "; not replayed: %" PRId64,
                   json_integer_at(item, "commands"), json_integer_at(item, "different"),
                   json_integer_at(item, "omitted"));
    }
}

/* Returns the exit status. */
static int follow(struct conn *conn, const char *box, bool json, struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(box, "/replay"), pending = {.max = MIB(4)};
    if (conn_request(conn, &(struct request){.method = "POST", .url = &url}, e) < 0)
        return -1;
    for (;;) {
        AUTO_JSON json_t *item = NULL;
        int more = api_read_line(conn, &pending, &item, e);
        if (more <= 0)
            return more < 0 ? -1 : err_set(e, &ERR_INTERNAL, "the replay broke off");
        (json ? print_json : print_item)(item);
        if (print_flush(e) < 0)
            return -1;
        if (field_is(item, "type", "end"))
            return json_integer_at(item, "different") > 0;
    }
}

/* Only its files: all else comes from the original, and no policy of ours has a say. */
static int prepare(const struct args *args, struct new_box *plan, struct err *e)
{
    plan->request = json_pack("{s:o,s:s*}", "replay_of", json_lossy(slice_str(args->operands[0])),
                              "image", args_text(args, OPT_IMAGE));
    if (remote_is_chosen() && args->option_count > args_count(args, OPT_JSON))
        return args_misused(args, e, "with a remote daemon, a replay takes no option but --json");
    AUTO_JSON json_t *unsent = json_object();
    plan->project.disk = POLICY_DEFAULT_DISK;
    if (grants_open(args, &plan->grants, e) < 0 ||
        toolchain_add(args, &plan->grants, unsent, e) < 0)
        return -1;
    return project_prepare(args, &plan->grants, &plan->project, e);
}

static int replay(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_NEW_BOX struct new_box plan = {.args = args, .quiet = true};
    if (prepare(args, &plan, e) < 0)
        return -1;
    AUTO_CONN struct conn holder = CONN_INIT;
    AUTO_JSON json_t *box = new_box_create(&holder, &plan, e);
    if (!box)
        return -1;
    int status = follow(conn, field_text(box, "id"), args_has(args, OPT_JSON), e);
    api_box_do(conn, API_DELETE, field_text(box, "id"), "", &(struct err){0});
    return status;
}

const struct command COMMAND_REPLAY = {
    .name = "replay",
    .usage = "ID [OPTIONS]",
    .summary = "Run a box's commands again with no network, and show which results differ",
    .details =
        "A new box starts as that one did, gets the same commands, input and files, and is then\n"
        "removed. Exits with 1 if a result differs. What came from this machine is not kept, so\n"
        "give --project, --in, --mount and --toolchain again. --json prints one object a line.",
    .examples = "hutch replay work\n"
                "hutch replay work --project . --json",
    .options = OPTION(OPT_IMAGE) | OPTION(OPT_IN) | OPTION(OPT_MOUNT) | OPTION(OPT_PROJECT) |
               OPTION(OPT_SHOW) | OPTION(OPT_TOOLCHAIN) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = replay,
};
