#include "cli/build/lines.h"

#include "base/text.h"
#include "cli/build/wording.h"

#include <ctype.h>
#include <string.h>

struct heredoc {
    struct slice name;
    bool drops_tabs;
};

bool lines_take(struct lines *lines, struct slice *line)
{
    if (!lines->rest.len)
        return false;
    slice_split(&lines->rest, lines->end, line);
    while (line->len && line->ptr[line->len - 1] == '\r')
        line->len--;
    lines->number++;
    return true;
}

static int take_directives(struct lines *lines, struct err *e)
{
    struct lines ahead = *lines;
    for (struct slice value, key; lines_take(&ahead, &value);) {
        value = slice_trim(value);
        if (!slice_skip(&value, "#") || !slice_split(&value, '=', &key))
            break;
        key = slice_trim(key);
        value = slice_trim(value);
        if (slice_equals_nocase(key, "syntax") || slice_equals_nocase(key, "check"))
            continue;
        if (!slice_equals_nocase(key, "escape"))
            break;
        lines->number = ahead.number;
        if (!slice_equals(value, "\\") && !slice_equals(value, "`"))
            return err_set(e, &ERR_INVALID, "the escape directive takes \\ or `");
        lines->escape = (char)value.ptr[0];
        lines->rest = ahead.rest;
    }
    return 0;
}

int lines_open(struct slice text, bool directives, struct lines *out, struct err *e)
{
    slice_skip(&text, "\xef\xbb\xbf");
    bool has_lf = text.len && memchr(text.ptr, '\n', text.len);
    *out = (struct lines){.rest = text, .escape = '\\', .end = has_lf ? '\n' : '\r'};
    if (text.len && memchr(text.ptr, '\0', text.len)) {
        out->number = 1;
        err_set(e, &ERR_INVALID, "the file has NUL bytes, as UTF-16 does");
        return err_remedy(e, "Save it as UTF-8 text.");
    }
    return directives ? take_directives(out, e) : 0;
}

int lines_take_instruction(struct lines *lines, struct buf *out)
{
    int first = 0;
    for (struct slice line; lines_take(lines, &line);) {
        struct slice trimmed = slice_trim(line);
        if (!trimmed.len || trimmed.ptr[0] == '#')
            continue;
        first = first ? first : lines->number;
        const uint8_t *last = &trimmed.ptr[trimmed.len - 1], escape = (uint8_t)lines->escape;
        bool continues = *last == escape && (trimmed.len == 1 || last[-1] != escape);
        buf_append(out, line.ptr, (size_t)(last - line.ptr) + !continues);
        if (!continues)
            break;
    }
    return first;
}

static struct slice unquoted(struct slice word)
{
    slice_skip(&word, "\\");
    bool quoted = word.len >= 2 && (word.ptr[0] == '"' || word.ptr[0] == '\'') &&
                  word.ptr[word.len - 1] == word.ptr[0];
    return quoted ? slice_of(word.ptr + 1, word.len - 2) : word;
}

static bool next_heredoc(struct slice *text, struct heredoc *out)
{
    bool in_arithmetic = false;
    for (struct slice word; wording_next(text, '\\', &word);) {
        bool is_shift = in_arithmetic;
        if (slice_contains(word, "((") || slice_contains(word, "))"))
            in_arithmetic = !slice_contains(word, "))");
        while (word.len && isdigit(word.ptr[0]))
            word = slice_of(word.ptr + 1, word.len - 1);
        if (is_shift || !slice_skip(&word, "<<") || slice_skip(&word, "<"))
            continue;
        out->drops_tabs = slice_skip(&word, "-");
        if (word.len || wording_next(text, '\\', &word)) {
            out->name = unquoted(word);
            return true;
        }
    }
    return false;
}

size_t lines_count_heredocs(struct slice arguments)
{
    size_t count = 0;
    while (next_heredoc(&arguments, &(struct heredoc){0}))
        count++;
    return count;
}

static int take_body(struct lines *lines, const struct heredoc *heredoc, bool with_end,
                     struct buf *out, struct err *e)
{
    for (struct slice line; lines_take(lines, &line);) {
        while (heredoc->drops_tabs && slice_skip(&line, "\t"))
            continue;
        bool ends = slice_same(line, heredoc->name);
        if (!ends || with_end)
            buf_printf(out, "%.*s\n", (int)line.len, line.ptr);
        if (ends)
            return 0;
    }
    err_set(e, &ERR_INVALID, "the here-document never ends");
    return err_remedy(e, "End it with a line that holds only %.*s.", (int)heredoc->name.len,
                      heredoc->name.ptr);
}

int lines_take_heredocs(struct lines *lines, struct slice arguments, struct buf *script,
                        struct err *e)
{
    struct slice rest = arguments, start = arguments;
    struct heredoc heredoc;
    /* One that stands alone is itself the script. */
    if (slice_skip(&start, "<<") && next_heredoc(&rest, &heredoc) && !rest.len &&
        lines_count_heredocs(arguments) == 1) {
        if (take_body(lines, &heredoc, false, script, e) < 0)
            return -1;
        if (!text_starts_with(buf_str(script), "#!"))
            return 0;
        err_set(e, &ERR_UNSUPPORTED, "a here-document that begins with #! is not supported");
        return err_remedy(e, "Name the program, as in `RUN python3 <<EOF`.");
    }
    buf_append(script, arguments.ptr, arguments.len);
    if (lines_count_heredocs(arguments))
        buf_printf(script, "\n");
    while (next_heredoc(&arguments, &heredoc))
        if (take_body(lines, &heredoc, true, script, e) < 0)
            return -1;
    return 0;
}
