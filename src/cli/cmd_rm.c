#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/out_record.h"
#include "cli/print.h"
#include "cli/project/project.h"

static int save_out(struct conn *conn, const char *id, struct err *e)
{
    if (!out_record_exists(id))
        return 0;
    return api_box_do(conn, API_POST, id, "/end", e) < 0 ? -1
                                                         : out_record_collect(conn, id, NULL, e);
}

/* A box that vanishes meanwhile is no failure, and neither is a DELETE that had to be repeated. */
static int remove_box(struct conn *conn, const json_t *box, bool force, struct err *e)
{
    const char *id = field_text(box, "id");
    if (force && json_text_at(box, "project", NULL) && project_discard(conn, id, e) < 0)
        return -1;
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
    project_report_end(conn, box, NULL);
    return 0;
}

/* The changes of a box outlast it. e says why there is no box. */
static int remove_changes(struct conn *conn, const char *name, bool force, struct err *e)
{
    AUTO_JSON json_t *changes =
        e->kind == &ERR_NO_BOX ? project_find(conn, name, &(struct err){0}) : NULL;
    if (!changes)
        return -1;
    const char *id = field_text(changes, "box");
    if (force || field_is(changes, "state", "lost"))
        return project_discard(conn, id, e);
    err_set(e, &ERR_CONFLICT, "box %s is gone, but has left unapplied changes", id);
    return err_remedy(e, "See `hutch diff %s`; `hutch rm --force %s` discards them.", id, id);
}

static int remove_named(const struct args *args, struct conn *conn, struct err *e)
{
    int status = 0;
    for (size_t i = 0; i < args->operand_count; i++) {
        AUTO_JSON json_t *box = api_box_call(conn, API_GET, args->operands[i], "", e);
        bool force = args_has(args, OPT_FORCE);
        if ((box ? remove_box(conn, box, force, e)
                 : remove_changes(conn, args->operands[i], force, e)) < 0) {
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
        const json_t *box = json_array_get(boxes, i);
        if (remove_box(conn, box, args_has(args, OPT_FORCE), e) == 0) {
            print_line("%s", field_text(box, "id"));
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
        "One failure does not stop the rest. Events are kept, and so are the unapplied changes\n"
        "of a --project, unless --force is given.",
    .examples = "hutch rm work 3f9c01d2ab47\n"
                "hutch rm --workflow nightly",
    .options = SELECTOR_OPTIONS | OPTION(OPT_FORCE),
    .max_operands = ANY_NUMBER,
    .run = rm,
};
