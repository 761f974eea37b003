/* The tools that read a file or a directory. */
#include "daemon/api/mcp/tools.h"

#include "base/mem.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_TEXT = 32 * 1024, LONGEST_LINE = 4096, SNIFFED = 512, ENTRIES_A_PAGE = 300 };

/* use->data holds the start of a line, and one byte more than can be shown if it is too long. */
static void show_line(struct use *use)
{
    struct slice line = answer_shorten(buf_slice(&use->data), LONGEST_LINE);
    struct buf *out = &use->answer.text;
    buf_printf(out, "%6" PRId64 "\t", use->lines.done + 1);
    text_repair_utf8(out, line);
    buf_printf(out, "%s\n",
               line.len < use->data.len ? " [... the line is cut; use `run` to see the rest]" : "");
    buf_consume(&use->data, use->data.len);
}

static int take_lines(struct use *use, struct slice piece)
{
    int64_t first = json_integer_at(use->arguments, "offset");
    int64_t last = first + json_integer_at(use->arguments, "limit") - 1;
    while (piece.len) {
        if (use->lines.done == last || use->answer.text.len >= MOST_TEXT) {
            answer_say(&use->answer, "[There is more: read on with offset %" PRId64 ".]",
                       use->lines.done + 1);
            return 1;
        }
        struct slice part;
        bool is_wanted = use->lines.done + 1 >= first, ends = slice_split(&piece, '\n', &part);
        if (is_wanted)
            buf_append(&use->data, part.ptr, min_u64(part.len, LONGEST_LINE + 1 - use->data.len));
        if (is_wanted && ends)
            show_line(use);
        use->lines.is_within_line = !ends;
        use->lines.done += ends;
    }
    return 0;
}

/* For a file that is no image, and whose start is in use->data. */
static int begin_text(struct use *use, struct err *e)
{
    AUTO_BUF struct buf start = use->data;
    use->data = (struct buf){.max = LONGEST_LINE + 1};
    use->lines.is_text = true;
    if (!start.len || !memchr(start.data, '\0', min_u64(start.len, SNIFFED)))
        return take_lines(use, buf_slice(&start));
    err_set(e, &ERR_NOT_FILE, "%.300s is neither text nor a PNG, JPEG, GIF or WebP image",
            use_word(use, "path"));
    return err_remedy(e, "Convert or examine it with `run` or `run_code`.");
}

static int take_piece(struct use *use, struct slice piece, struct err *e)
{
    if (use->lines.is_text)
        return take_lines(use, piece);
    if (!buf_append(&use->data, piece.ptr, piece.len)) {
        err_set(e, &ERR_TOO_LARGE, "an image can be at most 3 MiB");
        return err_remedy(e, "Make a smaller copy, and read that.");
    }
    bool is_text = use->data.len >= SNIFFED && !answer_image_type(buf_slice(&use->data));
    return is_text ? begin_text(use, e) : 0;
}

static int finish_file(struct use *use, struct err *e)
{
    if (!use->lines.is_text && answer_show(&use->answer, buf_slice(&use->data))) {
        answer_say(&use->answer, "[an image of %zu bytes]", use->data.len);
        return 0;
    }
    if (!use->lines.is_text && begin_text(use, e) < 0)
        return -1;
    if (use->data.len)
        show_line(use);
    if (!use->answer.text.len)
        answer_say(&use->answer, "[The file has %" PRId64 " lines.]",
                   use->lines.done + use->lines.is_within_line);
    return 0;
}

static int open_file(struct use *use, struct err *e)
{
    (void)e;
    use->data.max = ANSWER_MAX_IMAGE_BYTES;
    json_t *query = json_pack("{s:s}", "path", use_word(use, "path"));
    use_call(use, (struct call_request){"GET", BOX_PATH "/files", .query = query}, finish_file);
    use->take = take_piece;
    return 0;
}

const struct tool TOOL_READ = {
    "read",
    "Read a file",
    "Read a file in the box. Text comes with a number and a tab before each line, up to 32 KiB at "
    "a time. A PNG, JPEG, GIF or WebP file comes as an image.",
    (const struct argument[]){
        PATH_ARGUMENT,
        {"offset", ARG_NUMBER, "The first line to show.", .most = INT32_MAX, .usual = 1},
        {"limit", ARG_NUMBER, "How many lines to show.", .most = INT32_MAX, .usual = 2000},
        BOX_ARGUMENT,
        {0},
    },
    .effect = READS,
    .begin = open_file,
};

/* A name may hold any byte, and must not pass for another line. */
static void put_name(struct buf *out, const json_t *exact)
{
    AUTO_BUF struct buf decoded = {.max = PATH_MAX};
    text_base64_decode(&decoded, slice_str(json_text_at(exact, "base64", "")));
    text_escape(out, json_is_string(exact) ? json_slice(exact) : buf_slice(&decoded));
}

static int show_entries(struct use *use, struct err *e)
{
    (void)e;
    const json_t *items = json_object_get(use->reply, "items");
    AUTO_BUF struct buf lines = {.max = MIB(8)};
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *entry = json_array_get(items, i);
        struct slice type = slice_str(json_text_at(entry, "type", ""));
        put_name(&lines, json_object_get(entry, "name"));
        if (slice_equals(type, "file"))
            buf_printf(&lines, "\t%" PRId64 " bytes", json_integer_at(entry, "size"));
        else
            buf_printf(&lines, slice_equals(type, "directory") ? "/"
                               : slice_equals(type, "symlink") ? " -> "
                                                               : "\tspecial");
        put_name(&lines, json_object_get(entry, "target"));
        buf_printf(&lines, "\n");
    }
    if (answer_quote(&use->answer, buf_slice(&lines), MOST_TEXT, 0))
        answer_say(&use->answer, "[To see what was cut, use `run` with ls.]");
    const char *next = json_text_at(use->reply, "next", NULL);
    if (next)
        answer_say(&use->answer, "[There is more: list on with after \"%s\".]", next);
    if (!use->answer.text.len)
        answer_say(&use->answer, "[no entries]");
    return 0;
}

static int open_directory(struct use *use, struct err *e)
{
    (void)e;
    json_t *query =
        json_pack("{s:s,s:i,s:O*}", "path", json_text_at(use->arguments, "path", "."), "limit",
                  ENTRIES_A_PAGE, "after", json_object_get(use->arguments, "after"));
    return use_call(use, (struct call_request){"GET", BOX_PATH "/files/list", .query = query},
                    show_entries);
}

const struct tool TOOL_LIST = {
    "list",
    "List a directory",
    "List one directory in the box, 300 names at a time, with the sizes of its files. To search "
    "or to list a whole tree, use `run` with grep or find.",
    (const struct argument[]){
        {"path", ARG_WORD, "The default is where commands start.", .most = PATH_MAX - 1},
        {"after", ARG_WORD, "To go on with a listing, what its last line gave.", .most = 512},
        BOX_ARGUMENT,
        {0},
    },
    .effect = READS,
    .begin = open_directory,
};
