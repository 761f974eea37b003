#include "cli/mirrors/toml.h"

#include "base/mem.h"

#include <ctype.h>
#include <string.h>

enum { MAX_DEPTH = 16, MAX_KEY = 1024 };

static bool skip_blank(struct slice *in)
{
    struct slice comment;
    for (*in = slice_trim(*in); slice_skip_nocase(in, "#"); *in = slice_trim(*in))
        slice_split(in, '\n', &comment);
    return in->len > 0;
}

static bool skip_mark(struct slice *in, const char *mark)
{
    return skip_blank(in) && slice_skip_nocase(in, mark);
}

static bool take_bare(struct slice *in, const char *punctuation, struct buf *out)
{
    size_t len = 0;
    while (len < in->len &&
           (isalnum(in->ptr[len]) || (in->ptr[len] && strchr(punctuation, in->ptr[len]))))
        len++;
    struct slice word;
    return len && slice_take(in, len, &word) && buf_append(out, word.ptr, word.len);
}

/* After the opening quote. */
static bool take_string(struct slice *in, const char *quote, struct buf *out)
{
    for (struct slice c; !slice_skip_nocase(in, quote);) {
        bool is_escaped = quote[0] == '"' && slice_skip_nocase(in, "\\");
        if (!slice_take(in, 1, &c) || (c.ptr[0] == '\n' && !quote[1]))
            return false;
        if (is_escaped && c.ptr[0] != '"' && c.ptr[0] != '\\')
            buf_printf(out, "\\");
        buf_append(out, c.ptr, 1);
    }
    return !out->overflowed;
}

static const char *take_opening_quote(struct slice *in)
{
    static const char *const quotes[] = {"\"\"\"", "'''", "\"", "'"};
    for (size_t i = 0; i < ARRAY_LEN(quotes); i++)
        if (skip_mark(in, quotes[i]))
            return quotes[i];
    return NULL;
}

/* Appends a dotted key to the path. */
static bool take_key(struct slice *in, struct buf *path)
{
    do {
        if (path->len)
            buf_printf(path, ".");
        const char *quote = take_opening_quote(in);
        if (!(quote ? take_string(in, quote, path) : take_bare(in, "_-", path)))
            return false;
    } while (skip_mark(in, "."));
    return true;
}

static bool take_pair(struct slice *in, struct buf *path, json_t *out, int depth);

/* `out` is NULL inside an array. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool take_value(struct slice *in, struct buf *path, json_t *out, int depth)
{
    bool is_table = skip_mark(in, "{");
    if (is_table || skip_mark(in, "[")) {
        while (!skip_mark(in, is_table ? "}" : "]")) {
            if (depth == MAX_DEPTH || !(is_table ? take_pair(in, path, out, depth + 1)
                                                 : take_value(in, path, NULL, depth + 1)))
                return false;
            skip_mark(in, ",");
        }
        return true;
    }
    AUTO_BUF struct buf text = {.max = in->len + 1};
    const char *quote = take_opening_quote(in);
    if (!quote)
        return take_bare(in, "_-+.:", &text);
    if (!take_string(in, quote, &text))
        return false;
    if (out && !quote[1])
        json_object_set_new(out, buf_str(path), json_lossy(buf_slice(&text)));
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool take_pair(struct slice *in, struct buf *path, json_t *out, int depth)
{
    size_t table_len = path->len;
    bool ok = take_key(in, path) && skip_mark(in, "=") && take_value(in, path, out, depth);
    path->len = table_len;
    return ok;
}

static bool take_header(struct slice *in, struct buf *path)
{
    bool is_array = slice_skip_nocase(in, "[");
    path->len = 0;
    return take_key(in, path) && skip_mark(in, is_array ? "]]" : "]");
}

size_t toml_read_strings(struct slice text, json_t *out)
{
    AUTO_BUF struct buf path = {.max = MAX_KEY};
    struct slice in = text;
    slice_skip_nocase(&in, "\xef\xbb\xbf");
    while (skip_blank(&in)) {
        const uint8_t *start = in.ptr;
        if (slice_skip_nocase(&in, "[") ? take_header(&in, &path) : take_pair(&in, &path, out, 0))
            continue;
        size_t line = 1;
        for (const uint8_t *c = text.ptr; c < start; c++)
            line += *c == '\n';
        return line;
    }
    return 0;
}
