/* The tools for snapshots and forks. */
#include "daemon/api/mcp/tools.h"

#include "base/mem.h"
#include "daemon/api/mcp/forks.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/store/snapshots.h"

#include <string.h>

enum { MOST_FORKS = 4, MOST_SNAPSHOTS = 8, LONGEST_NAME = 40 };

/* `--image NAME` takes a snapshot too, so a model must not be able to choose a whole name. */
static char *whole_name(const struct use *use, const char *name)
{
    return mem_format("mcp-%s-%s", use->x->box->id, name);
}

/* The model's names for its snapshots, with those that are still being made or removed. */
static json_t *list_snapshots(const struct use *use)
{
    AUTO_FREE char *prefix = whole_name(use, "");
    const struct caller *caller = &use->x->caller;
    json_t *names = json_array();
    for (int64_t position = 0;;) {
        AUTO_JSON json_t *snapshot = store_next_snapshot(&position);
        if (!snapshot)
            return names;
        const char *name = json_text_at(snapshot, "name", ""), *mark = strchr(name, '~');
        struct slice rest = slice_str(mark && caller->key ? mark + 1 : name);
        if (caller_sees_snapshot(caller, snapshot) && slice_skip(&rest, prefix))
            json_array_append_new(names, json_lossy(rest));
    }
}

static int suggest(struct err *e, const char *lead, const json_t *names)
{
    AUTO_BUF struct buf text = {.max = KIB(4)};
    json_write(&text, names);
    return err_remedy(e, "%s %s.", lead, buf_str(&text));
}

static bool has_name(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
            return true;
    return false;
}

/* Its whole name, for the caller to free. */
static char *find_snapshot(const struct use *use, struct err *e)
{
    AUTO_JSON json_t *names = list_snapshots(use);
    if (has_name(names, use_word(use, "snapshot")))
        return whole_name(use, use_word(use, "snapshot"));
    err_set(e, &ERR_NO_SNAPSHOT, "there is no snapshot '%s'", use_word(use, "snapshot"));
    suggest(e, "The snapshots are:", names);
    return NULL;
}

static const char *describe_contents(const json_t *copy)
{
    return json_is_true(json_object_get(copy, "processes"))
               ? "the files, the running programs and the variables of `run_code`"
               : "the files, but no running program and no variable of `run_code`";
}

static int confirm_snapshot(struct use *use, struct err *e)
{
    (void)e;
    answer_say(&use->answer,
               "Took the snapshot '%s'. It has %s. The user can make a box from it with `hutch "
               "create --image %s`.",
               use_word(use, "name"), describe_contents(use->reply),
               json_text_at(use->reply, "name", ""));
    return 0;
}

static int take_snapshot(struct use *use, struct err *e)
{
    AUTO_JSON json_t *names = list_snapshots(use);
    const char *name = use_word(use, "name");
    if (has_name(names, name)) {
        err_set(e, &ERR_CONFLICT, "there is a snapshot '%s' already", name);
        return err_remedy(e, "Choose another name, or `discard` that one.");
    }
    if (json_array_size(names) >= MOST_SNAPSHOTS) {
        err_set(e, &ERR_LIMIT, "there are %d snapshots, which is the most", MOST_SNAPSHOTS);
        return suggest(e, "First `discard` one of", names);
    }
    AUTO_FREE char *whole = whole_name(use, name);
    return use_call(use,
                    (struct call_request){"POST", BOX_PATH "/snapshot",
                                          .body = json_pack("{s:s}", "name", whole)},
                    confirm_snapshot);
}

const struct tool TOOL_SNAPSHOT = {
    "snapshot",
    "Take a snapshot",
    "Save the box as it is now, so that `restore` can bring it back after a risky step. There can "
    "be 8 snapshots. They stay on the user's disk after the box has gone, so `discard` those that "
    "nobody needs.",
    (const struct argument[]){
        {"name", ARG_WORD, "Up to 40 letters, digits, '_', '.' and '-'.", true,
         .most = LONGEST_NAME},
        BOX_ARGUMENT,
        {0},
    },
    .effect = ADDS,
    .line = COPY_LINE,
    .begin = take_snapshot,
};

static int confirm_restore(struct use *use, struct err *e)
{
    (void)e;
    answer_say(&use->answer, "Restored the snapshot '%s': %s.", use_word(use, "snapshot"),
               describe_contents(use->kept));
    return 0;
}

static int restore(struct use *use, struct err *e)
{
    AUTO_FREE char *name = find_snapshot(use, e);
    use->kept = name ? caller_find_snapshot(&use->x->caller, name, e) : NULL;
    if (!use->kept)
        return -1;
    return use_call(use,
                    (struct call_request){"POST", BOX_PATH "/rollback",
                                          .body = json_pack("{s:s}", "snapshot", name)},
                    confirm_restore);
}

const struct tool TOOL_RESTORE = {
    "restore",
    "Restore a snapshot",
    "Put the box back as it was at a snapshot. Later changes to its files are lost, and what is "
    "running is stopped.",
    (const struct argument[]){
        {"snapshot", ARG_WORD, "The name that you gave it.", true, .most = SNAPSHOT_MAX_NAME},
        BOX_ARGUMENT,
        {0},
    },
    .effect = DESTROYS,
    .line = COPY_LINE,
    .begin = restore,
};

static int confirm_fork(struct use *use, struct err *e)
{
    (void)e;
    const json_t *child = json_array_get(json_object_get(use->reply, "boxes"), 0);
    answer_say(&use->answer, "Made the fork %s. It has %s. To use it, pass its id as `box`.",
               json_text_at(child, "id", ""), describe_contents(use->reply));
    return 0;
}

static int fork_box(struct use *use, struct err *e)
{
    AUTO_JSON json_t *forks = mcp_list_forks(use->x->box);
    if (json_array_size(forks) >= MOST_FORKS) {
        err_set(e, &ERR_LIMIT, "there are %d forks, which is the most", MOST_FORKS);
        return suggest(e, "First `discard` one of", forks);
    }
    json_t *body = json_pack("{s:{s:s}}", "labels", MCP_FORK_LABEL, use->x->box->id);
    return use_call(use, (struct call_request){"POST", BOX_PATH "/fork", .body = body},
                    confirm_fork);
}

const struct tool TOOL_FORK = {
    "fork",
    "Fork the box",
    "Make a separate copy of the box as it is now, to try something without touching the original. "
    "Pass the id that you get as `box` to any tool. There can be 4 forks, and they go when the "
    "main box does.",
    (const struct argument[]){BOX_ARGUMENT, {0}},
    .effect = ADDS,
    .line = COPY_LINE,
    .begin = fork_box,
};

static int confirm_discard(struct use *use, struct err *e)
{
    (void)e;
    answer_say(&use->answer, "Discarded.");
    return 0;
}

static int remove_fork(struct use *use, struct err *e)
{
    (void)e;
    return use_call(use, (struct call_request){.method = "DELETE", .path = BOX_PATH},
                    confirm_discard);
}

static int discard(struct use *use, struct err *e)
{
    bool is_fork = use->box != use->x->box;
    if (is_fork == (*use_word(use, "snapshot") != '\0')) {
        err_set(e, &ERR_INVALID, "`discard` takes either a fork or a snapshot");
        return err_remedy(e, "Give one of `box` and `snapshot`. The main box cannot be discarded.");
    }
    if (is_fork) {
        /* Or each discarded fork would leave its changes to the project on the host. */
        use_call(use, (struct call_request){"DELETE", .path = "/v1/projects/{id}"}, remove_fork);
        use->may_fail = true;
        return 0;
    }
    AUTO_FREE char *name = find_snapshot(use, e);
    return name ? use_call(use,
                           (struct call_request){"DELETE", "/v1/snapshots/{name}", .name = name},
                           confirm_discard)
                : -1;
}

const struct tool TOOL_DISCARD = {
    "discard",
    "Discard a fork or a snapshot",
    "Remove a fork, with all that was done in it, or a snapshot.",
    (const struct argument[]){
        {"box", ARG_WORD, "The id of a fork.", .most = 64},
        {"snapshot", ARG_WORD, "The name of a snapshot.", .most = SNAPSHOT_MAX_NAME},
        {0},
    },
    .effect = DESTROYS,
    .line = COPY_LINE,
    .begin = discard,
};
