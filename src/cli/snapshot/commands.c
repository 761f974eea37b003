/* The commands that act on one box: snapshot, rollback, pause and resume. */
#include "cli/snapshot/commands.h"

#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/print.h"

static int snapshot(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(args->operands[0], "/snapshot");
    const char *name = args->operands[1];
    AUTO_JSON json_t *body =
        json_pack("{s:o*,s:b}", "name", name ? json_lossy(slice_str(name)) : NULL, "files_only",
                  args_has(args, OPT_FILES_ONLY));
    AUTO_JSON json_t *taken = api_call(conn, API_POST_ONCE, &url, body, e);
    if (!taken && e->kind == &ERR_DAEMON_LOST)
        return err_remedy(e, "It may have been taken: look with `hutch snapshots ls`.");
    if (!taken)
        return -1;
    if (args_has(args, OPT_JSON)) {
        print_json(taken);
        return 0;
    }
    print_line("%s", field_text(taken, "name"));
    if (!field_is_true(taken, "processes") && !args_has(args, OPT_FILES_ONLY))
        print_note("the snapshot has the box's files, but not its processes or their memory");
    return 0;
}

/* Each of these is safe to repeat. */
static int change_box(const struct args *args, struct conn *conn, const char *suffix,
                      const json_t *body, struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(args->operands[0], suffix);
    AUTO_JSON json_t *box = api_call(conn, API_POST, &url, body, e);
    if (!box)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(box);
    else if (json_object_get(body, "snapshot") && field_is(box, "state", "paused"))
        print_note("the box is still paused; `hutch resume %s` lets it run", field_text(box, "id"));
    return 0;
}

static int rollback(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *body =
        json_pack("{s:o,s:b}", "snapshot", json_lossy(slice_str(args->operands[1])), "files_only",
                  args_has(args, OPT_FILES_ONLY));
    return change_box(args, conn, "/rollback", body, e);
}

static int pause_box(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *body = json_pack("{s:b}", "to_disk", args_has(args, OPT_TO_DISK));
    return change_box(args, conn, "/pause", body, e);
}

static int resume_box(const struct args *args, struct conn *conn, struct err *e)
{
    return change_box(args, conn, "/resume", NULL, e);
}

static const struct command SNAPSHOT = {
    .name = "snapshot",
    .usage = "ID [NAME] [OPTIONS]",
    .summary = "Keep a box as it is now, and print the snapshot's name",
    .details = "A snapshot outlives its box. It has no grants and no secrets. Under gvisor and\n"
               "microvm it has the box's processes, and so all that is in their memory.",
    .examples = "hutch snapshot work prepared\n"
                "hutch run --image prepared -- make test",
    .options = OPTION(OPT_FILES_ONLY) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 2,
    .run = snapshot,
};

static const struct command ROLLBACK = {
    .name = "rollback",
    .usage = "ID SNAPSHOT [OPTIONS]",
    .summary = "Put a box back as a snapshot has it",
    .details = "The box keeps its id, its name and its present grants. Its commands end. Those of\n"
               "a snapshot with memory run on; otherwise its main process starts again.",
    .examples = "hutch rollback work prepared",
    .options = OPTION(OPT_FILES_ONLY) | OPTION(OPT_JSON),
    .min_operands = 2,
    .max_operands = 2,
    .run = rollback,
};

static const struct command PAUSE = {
    .name = "pause",
    .usage = "ID [OPTIONS]",
    .summary = "Stop all of a box's processes where they are",
    .details =
        "New commands and file calls are refused until `hutch resume`. The box's ttl and its\n"
        "commands' timeouts keep running.",
    .examples = "hutch pause work\n"
                "hutch pause work --to-disk",
    .options = OPTION(OPT_TO_DISK) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = pause_box,
};

static const struct command RESUME = {
    .name = "resume",
    .usage = "ID [OPTIONS]",
    .summary = "Let a paused box run on, or try again to start a persistent one",
    .examples = "hutch resume work",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = resume_box,
};

const struct command *const SNAPSHOT_COMMANDS[] = {
    &SNAPSHOT, &COMMAND_FORK, &ROLLBACK, &PAUSE, &RESUME, &COMMAND_SNAPSHOTS, NULL,
};
