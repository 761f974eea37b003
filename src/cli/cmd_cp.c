#include "base/text.h"
#include "cli/command.h"
#include "cli/copy.h"
#include "cli/path.h"
#include "cli/terminal.h"

#include <stdlib.h>
#include <string.h>

static int check_source(const struct place *from, const struct place *to, struct err *e)
{
    if (from->type == PLACE_SPECIAL) {
        err_set(e, &ERR_NOT_FILE, "%s is neither a regular file nor a directory", from->path);
        return err_remedy(e, "To copy a stream into a box, pipe it to `hutch cp - ID:PATH`.");
    }
    if (from->type == PLACE_DIRECTORY && to->side == PLACE_STDIO) {
        err_set(e, &ERR_NOT_FILE, "%s is a directory, and `-` stands for one file", from->path);
        return err_remedy(e, "Copy it to a directory, or use `hutch exec ID -- tar -c PATH`.");
    }
    return 0;
}

/* Turns the destination as it was typed into the path of the copy itself, as cp -r does. */
static int settle_destination(const struct place *from, struct place *to, struct err *e)
{
    bool tree = from->type == PLACE_DIRECTORY;
    bool ends_in_slash = to->path[strlen(to->path) - 1] == '/';
    if (tree && to->type != PLACE_MISSING && to->type != PLACE_DIRECTORY) {
        err_set(e, &ERR_NOT_FILE, "%s is a directory, but %s is not", from->path, to->path);
        return err_remedy(e, "Give a directory, or a name that is free.");
    }
    if (to->type != PLACE_DIRECTORY && (tree || !ends_in_slash))
        return 0;
    if (from->side == PLACE_STDIO) {
        err_set(e, &ERR_NOT_FILE, "%s is a directory, and stdin has no name", to->path);
        return err_remedy(e, "Give the path of the file to write.");
    }
    struct slice name = path_name(from->path);
    char *inside = path_join(to->path, name.len ? name : slice_str("."));
    free(to->path);
    to->path = inside;
    return 0;
}

/* Such a copy would go on until the disk was full. Only the spelling can be checked from here. */
static int refuse_copy_into_itself(const struct place *from, const struct place *to, struct err *e)
{
    if (from->type != PLACE_DIRECTORY || !from->box || !to->box || strcmp(from->box, to->box) != 0)
        return 0;
    AUTO_FREE char *top =
        path_name(from->path).len ? mem_strdup(from->path) : path_parent(from->path);
    AUTO_FREE char *prefix = path_join(top, slice_str(""));
    if (!text_starts_with(to->path, prefix))
        return 0;
    err_set(e, &ERR_INVALID, "cannot copy %s into itself", from->path);
    return err_remedy(e, "Give a destination outside it.");
}

static int cp(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_PLACE struct place from = place_parse(args->operands[0], args_text(args, OPT_USER));
    AUTO_PLACE struct place to = place_parse(args->operands[1], args_text(args, OPT_USER));
    if (from.side != PLACE_BOX && to.side != PLACE_BOX) {
        err_set(e, &ERR_USAGE, "neither side of the copy is in a box");
        return err_remedy(e, "Write one of them as ID:PATH.");
    }
    if (place_examine(conn, &from, true, e) < 0 || check_source(&from, &to, e) < 0 ||
        place_examine(conn, &to, false, e) < 0 || settle_destination(&from, &to, e) < 0 ||
        refuse_copy_into_itself(&from, &to, e) < 0)
        return -1;
    conn_close(conn);
    int result = copy_run(&from, &to, e);
    terminal_restore(result < 0);
    return result;
}

const struct command COMMAND_CP = {
    .name = "cp",
    .usage = "SRC DST [OPTIONS]",
    .summary = "Copy files or trees into, out of or between boxes",
    .details =
        "A side in a box is ID:PATH, from /workspace unless absolute; `-` is stdin or stdout;\n"
        "a local path with a colon is written ./a:b. As with cp -r, SRC goes into DST if that\n"
        "is a directory and otherwise becomes DST, and SRC/. means its contents.",
    .examples = "hutch cp script.py work:\n"
                "hutch cp ./project/. work:/workspace\n"
                "hutch cp work:build/report.html .\n"
                "hutch cp work:/tmp/log - | less",
    .options = OPTION(OPT_USER),
    .min_operands = 2,
    .max_operands = 2,
    .run = cp,
};
