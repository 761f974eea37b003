#include "daemon/api/mcp/tools.h"

#include "base/mem.h"
#include "daemon/api/mcp/forks.h"

#include <stdlib.h>
#include <string.h>

static const struct tool *const TOOLS[] = {
    &TOOL_RUN,      &TOOL_RUN_CODE, &TOOL_READ, &TOOL_WRITE,   &TOOL_EDIT,     &TOOL_LIST,
    &TOOL_SNAPSHOT, &TOOL_RESTORE,  &TOOL_FORK, &TOOL_DISCARD, &TOOL_COMPUTER, NULL,
};
static const struct tool *const *const GROUPS[] = {TOOLS, BROWSER_TOOLS};

/* NULL after the last. */
static const struct tool *tool_at(size_t index)
{
    for (size_t group = 0; group < ARRAY_LEN(GROUPS); group++)
        for (const struct tool *const *tool = GROUPS[group]; *tool; tool++)
            if (index-- == 0)
                return *tool;
    return NULL;
}

/* Oldest first. */
static TAILQ_HEAD(, use) uses = TAILQ_HEAD_INITIALIZER(uses);
static struct bell turn_ended;

static json_t *instructions(const struct exchange *x)
{
    const char *project = json_text_at(x->box->settings, "project", NULL);
    return json_sprintf(
        "These tools act in a Linux sandbox, the box, and not on the user's machine. %s"
        "The user has chosen its image, limits, secrets and network, and no tool can change them: "
        "`curl http://hutch.internal/self` in the box shows what it may reach. If something is "
        "denied, tell the user what you need, and do not look for a way around it.",
        project ? "Its working directory is a private copy of the user's project, and the user "
                  "reviews your changes afterwards. "
                : "");
}

static json_t *list(const struct exchange *x)
{
    json_t *tools = json_array();
    const struct tool *t;
    for (size_t i = 0; (t = tool_at(i)); i++) {
        if (t->suits && !t->suits(x->box))
            continue;
        json_array_append_new(tools, json_pack("{s:s,s:s,s:s,s:o,s:{s:b,s:b,s:b}}", "name", t->name,
                                               "title", t->title, "description", t->description,
                                               "inputSchema", arguments_schema(t->arguments),
                                               "annotations", "readOnlyHint", t->effect == READS,
                                               "destructiveHint", t->effect >= DESTROYS,
                                               "openWorldHint", t->effect == RUNS));
    }
    return tools;
}

struct slice use_text(const struct use *use, const char *name)
{
    return json_slice(json_object_get(use->arguments, name));
}

const char *use_word(const struct use *use, const char *name)
{
    return json_text_at(use->arguments, name, "");
}

int use_call(struct use *use, struct call_request request, stage *next)
{
    request.id = use->box->id;
    use->call = call_begin(use->x, request);
    use->next = next;
    use->take = NULL;
    use->may_fail = false;
    return 0;
}

int use_write(struct use *use, const char *path, struct slice content, stage *next)
{
    use_call(
        use,
        (struct call_request){"PUT", BOX_PATH "/files", .query = json_pack("{s:s}", "path", path)},
        next);
    call_send(use->call, content);
    call_end_body(use->call);
    return 0;
}

static int choose_box(struct use *use, struct err *e)
{
    struct box *served = use->x->box;
    const char *id = use_word(use, "box");
    if (box_check_alive(served, e) < 0)
        return e->kind == &ERR_BOX_ENDED
                   ? err_remedy(e, "Ask the user to start the MCP server again, for a new box.")
                   : -1;
    use->box =
        !*id || strcmp(id, served->id) == 0 ? box_reference(served) : mcp_find_fork(served, id);
    if (use->box)
        return use->box->reason && use->tool != &TOOL_DISCARD && box_check_alive(use->box, e) < 0
                   ? err_remedy(e, "Leave out `box` for the main box, or make a new fork.")
                   : 0;
    AUTO_JSON json_t *forks = mcp_list_forks(served);
    AUTO_BUF struct buf ids = {.max = 256};
    json_write(&ids, forks);
    err_set(e, &ERR_NO_BOX, "there is no fork '%s'", id);
    return err_remedy(e, "Leave out `box` for the main box. Its forks are: %s.", buf_str(&ids));
}

static void *begin(struct exchange *x, const char *name, const json_t *arguments)
{
    const struct tool *tool = tool_at(0);
    for (size_t i = 1; tool && strcmp(tool->name, name) != 0; i++)
        tool = tool_at(i);
    if (!tool)
        return NULL;
    struct use *use = mem_zalloc(sizeof *use);
    *use = (struct use){.tool = tool, .x = x};
    answer_init(&use->answer);
    TAILQ_INSERT_TAIL(&uses, use, link);
    use->arguments = arguments_read(tool->arguments, arguments, &use->refusal);
    if (use->arguments && choose_box(use, &use->refusal) == 0)
        use->next = tool->begin;
    return use;
}

/* Models send edits of one file side by side, and each must see the one before. */
static bool must_wait(const struct use *use)
{
    for (const struct use *other = TAILQ_FIRST(&uses); use->tool->line != NO_LINE && other != use;
         other = TAILQ_NEXT(other, link))
        if (other->tool->line == use->tool->line &&
            (use->tool->line == FILE_LINE ? other->box == use->box : other->x->box == use->x->box))
            return true;
    return false;
}

static int await_call(struct use *use, struct err *e)
{
    int outcome = call_step(use->call, e);
    struct slice piece = call_output(use->call);
    int taken = outcome >= 0 && piece.len && use->take ? use->take(use, piece, e) : 0;
    call_consume(use->call, piece.len);
    if (taken == 0 && outcome == 0)
        return 0;
    use->has_failed = taken < 0 || outcome < 0;
    json_decref(use->reply);
    use->reply = json_incref(call_reply(use->call));
    call_drop(&use->call);
    return use->has_failed && !use->may_fail ? -1 : 1;
}

static int advance(struct use *use, struct err *e)
{
    if (use->refusal.kind) {
        *e = use->refusal;
        return -1;
    }
    if (use->next == use->tool->begin && must_wait(use)) {
        bell_listen(&turn_ended, &use->turn, &use->x->peer->task);
        return 0;
    }
    listener_drop(&use->turn);
    while (use->next) {
        int outcome = use->call ? await_call(use, e) : 1;
        if (outcome <= 0)
            return outcome;
        stage *due = use->next;
        use->next = NULL;
        if (due(use, e) < 0)
            return -1;
    }
    return 1;
}

static json_t *step(void *call)
{
    struct use *use = call;
    struct err e;
    int outcome = advance(use, &e);
    if (outcome < 0)
        answer_fail(&use->answer, &e);
    return outcome ? answer_describe(&use->answer) : NULL;
}

static void release(void *call)
{
    struct use *use = call;
    TAILQ_REMOVE(&uses, use, link);
    listener_drop(&use->turn);
    if (use->tool->line != NO_LINE)
        bell_ring(&turn_ended);
    call_drop(&use->call);
    box_drop(&use->box);
    answer_free(&use->answer);
    buf_free(&use->data);
    json_decref(use->arguments);
    json_decref(use->reply);
    json_decref(use->kept);
    free(use);
}

const struct toolset BOX_TOOLS = {.name = "hutch",
                                  .instructions = instructions,
                                  .list = list,
                                  .begin = begin,
                                  .step = step,
                                  .release = release};
