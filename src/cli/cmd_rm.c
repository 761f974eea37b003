#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/out_record.h"
#include "cli/print.h"

static int save_out(struct conn *conn, const char *id, struct err *e)
{
    if (!out_record_exists(id))
        return 0;
    return api_box_do(conn, API_POST, id, "/end", e) < 0 ? -1
                                                         : out_record_collect(conn, id, NULL, e);
}

/* A box that vanishes meanwhile is no failure, and neither is a DELETE that had to be repeated. */
static int remove_box(struct conn *conn, const char *id, bool force, struct err *e)
{
    if (save_out(conn, id, e) < 0 && e->kind != &ERR_NO_BOX) {
        AUTO_FREE char *remedy = mem_strdup(e->remedy);
        if (!force)
            return err_remedy(e, "%s `hutch rm --force %s` deletes the box regardless.", remedy,
                              id);
        print_note("warning: %s", e->cause);
    }
    if (api_box_do(conn, API_DELETE, id, "", e) < 0 && e->kind != &ERR_NO_BOX)
        return -1;
    out_record_remove(id);
    return 0;
}

static int remove_named(const struct args *args, struct conn *conn, struct err *e)
{
    int status = 0;
    for (size_t i = 0; i < args->operand_count; i++) {
        AUTO_JSON json_t *box = api_box_call(conn, API_GET, args->operands[i], "", e);
        if (!box || remove_box(conn, field_text(box, "id"), args_has(args, OPT_FORCE), e) < 0) {
            print_error(e);
            status = EXIT_HUTCH_FAILED;
        }
    }
    return status;
}

static int remove_selected(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/boxes?all=true");
    api_query_selectors(&url, args);
    AUTO_JSON json_t *boxes = api_list(conn, &url, e);
    int status = boxes ? 0 : -1;
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        const char *id = field_text(json_array_get(boxes, i), "id");
        if (remove_box(conn, id, args_has(args, OPT_FORCE), e) == 0) {
            print_line("%s", id);
        } else {
            print_error(e);
            status = EXIT_HUTCH_FAILED;
        }
    }
    return status;
}

static int rm(const struct args *args, struct conn *conn, struct err *e)
{
    bool selects = args_has(args, OPT_WITH_LABEL) || args_has(args, OPT_WITH_SESSION) ||
                   args_has(args, OPT_WITH_WORKFLOW);
    if (selects == (args->operand_count > 0))
        return args_misused(args, e, "`hutch rm` needs either ids or a selector");
    if (conn_open(conn, e) < 0)
        return -1;
    return (selects ? remove_selected : remove_named)(args, conn, e);
}

const struct command COMMAND_RM = {
    .name = "rm",
    .usage = "ID... | --label KEY[=VALUE] | --session NAME | --workflow NAME",
    .summary = "End boxes, write their --out, and forget them",
    .details =
        "A selector also matches boxes that have ended, and prints the ids that it removed.\n"
        "One failure does not stop the rest. Events are kept.",
    .examples = "hutch rm work 3f9c01d2ab47\n"
                "hutch rm --workflow nightly",
    .options = SELECTOR_OPTIONS | OPTION(OPT_FORCE),
    .max_operands = ANY_NUMBER,
    .run = rm,
};
