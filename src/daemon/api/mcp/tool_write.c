/* The tools that change a file. */
#include "daemon/api/mcp/tools.h"

#include "base/mem.h"

#include <inttypes.h>
#include <string.h>

enum { LARGEST_EDITED_MIB = 8 };

static int confirm_write(struct use *use, struct err *e)
{
    (void)e;
    answer_say(&use->answer, "Wrote %zu bytes to %s.", use_text(use, "content").len,
               use_word(use, "path"));
    return 0;
}

static int write_file(struct use *use, struct err *e)
{
    (void)e;
    return use_write(use, use_word(use, "path"), use_text(use, "content"), confirm_write);
}

const struct tool TOOL_WRITE = {
    "write",
    "Write a file",
    "Create or replace a text file in the box, and any directories above it. For a small change "
    "to a file, use `edit`.",
    (const struct argument[]){
        PATH_ARGUMENT,
        {"content", ARG_TEXT, "The whole text of the file.", .is_required = true},
        BOX_ARGUMENT,
        {0},
    },
    .effect = DESTROYS,
    .line = FILE_LINE,
    .begin = write_file,
};

static int refuse_size(struct err *e)
{
    err_set(e, &ERR_TOO_LARGE, "`edit` takes and makes files of at most %d MiB",
            LARGEST_EDITED_MIB);
    return err_remedy(e, "Use `run` with sed, or `run_code`.");
}

static int gather(struct use *use, struct slice piece, struct err *e)
{
    return buf_append(&use->data, piece.ptr, piece.len) ? 0 : refuse_size(e);
}

static int confirm_edit(struct use *use, struct err *e)
{
    (void)e;
    answer_say(&use->answer, "Replaced %" PRId64 " occurrence%s in %s.", use->position,
               use->position == 1 ? "" : "s", use_word(use, "path"));
    return 0;
}

static const uint8_t *find(struct slice text, struct slice wanted)
{
    return text.len ? memmem(text.ptr, text.len, wanted.ptr, wanted.len) : NULL;
}

static int replace(struct use *use, struct err *e)
{
    struct slice rest = buf_slice(&use->data), before, passed;
    struct slice old = use_text(use, "old_text"), new = use_text(use, "new_text");
    const uint8_t *first = find(rest, old);
    if (!first) {
        err_set(e, &ERR_NOT_FOUND, "old_text is not in %.300s", use_word(use, "path"));
        return err_remedy(e,
                          "Read the file again, and copy the text exactly: with its white space, "
                          "and without the line numbers.");
    }
    /* From the next byte, since a match that overlaps the first is as ambiguous as any. */
    if (!json_is_true(json_object_get(use->arguments, "replace_all")) &&
        find(slice_of(first + 1, rest.len - (size_t)(first + 1 - rest.ptr)), old)) {
        err_set(e, &ERR_CONFLICT, "old_text is in %.300s more than once", use_word(use, "path"));
        return err_remedy(e, "Include more of the lines around it, or set replace_all.");
    }
    AUTO_BUF struct buf edited = {.max = use->data.max};
    for (const uint8_t *at; !edited.overflowed && (at = find(rest, old)); use->position++) {
        slice_take(&rest, (size_t)(at - rest.ptr), &before);
        slice_take(&rest, old.len, &passed);
        buf_append(&edited, before.ptr, before.len);
        buf_append(&edited, new.ptr, new.len);
    }
    buf_append(&edited, rest.ptr, rest.len);
    return edited.overflowed
               ? refuse_size(e)
               : use_write(use, use_word(use, "path"), buf_slice(&edited), confirm_edit);
}

static int fetch_file(struct use *use, struct err *e)
{
    if (!use_text(use, "old_text").len) {
        err_set(e, &ERR_INVALID, "old_text is empty");
        return err_remedy(e, "Give the text to replace, or use `write` for a new file.");
    }
    use->data.max = MIB(LARGEST_EDITED_MIB);
    json_t *query = json_pack("{s:s}", "path", use_word(use, "path"));
    use_call(use, (struct call_request){"GET", BOX_PATH "/files", .query = query}, replace);
    use->take = gather;
    return 0;
}

const struct tool TOOL_EDIT = {
    "edit",
    "Edit a file",
    "Replace a piece of text in a file in the box. It must be there exactly once, unless "
    "replace_all is set; otherwise nothing changes.",
    (const struct argument[]){
        PATH_ARGUMENT,
        {"old_text", ARG_TEXT, "The exact text, without line numbers.", .is_required = true},
        {"new_text", ARG_TEXT, "What takes its place.", .is_required = true},
        {"replace_all", ARG_FLAG, .description = "Replace it wherever it is."},
        BOX_ARGUMENT,
        {0},
    },
    .effect = DESTROYS,
    .line = FILE_LINE,
    .begin = fetch_file,
};
