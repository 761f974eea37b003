#include "cli/build/wording.h"

#include "base/mem.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum { NO_END = -1, LONGEST_TRIMMED = 4096 };

struct expansion {
    struct slice in;
    const struct wording *how;
    int depth;
    int unused; /* above 0 within an alternative that is not chosen */
    struct err *e;
};

bool wording_next(struct slice *text, char escape, struct slice *word)
{
    *text = slice_trim(*text);
    size_t len = 0, braces = 0;
    for (uint8_t quote = 0; len < text->len; len++) {
        uint8_t c = text->ptr[len];
        if (c == (uint8_t)escape && quote != '\'' && len + 1 < text->len)
            len++;
        else if (quote ? c == quote : c == '"' || c == '\'')
            quote = quote ? 0 : c;
        else if (!quote && c == '{' && len && text->ptr[len - 1] == '$')
            braces++;
        else if (!quote && c == '}' && braces)
            braces--;
        else if (!quote && !braces && isspace(c))
            break;
    }
    return slice_take(text, len, word) && len > 0;
}

static int peek(const struct expansion *x)
{
    return x->in.len ? x->in.ptr[0] : NO_END;
}

static bool take_if(struct expansion *x, int c)
{
    return peek(x) == c && slice_take(&x->in, 1, &(struct slice){0});
}

static void move_one(struct expansion *x, struct buf *out)
{
    struct slice one;
    if (slice_take(&x->in, 1, &one))
        buf_append(out, one.ptr, 1);
}

static int expand_until(struct expansion *x, int end, struct buf *out);

static void put_trimmed(struct buf *out, const char *value, const char *pattern, bool at_start,
                        bool longest)
{
    size_t len = strlen(value);
    for (size_t i = 0; i <= len; i++) {
        size_t cut = longest ? len - i : i;
        AUTO_FREE char *part = slice_dup(slice_of(at_start ? value : value + len - cut, cut));
        if (fnmatch(pattern, part, 0) == 0) {
            buf_append(out, at_start ? value + cut : value, len - cut);
            return;
        }
    }
    buf_append(out, value, len);
}

// NOLINTNEXTLINE(misc-no-recursion): WORDING_MAX_NESTING bounds it
static int expand_modified(struct expansion *x, const char *name, const char *value,
                           struct buf *out)
{
    bool colon = take_if(x, ':');
    int sign = peek(x);
    if (sign <= 0 || !strchr(colon ? "-+?" : "-+?#%", sign)) {
        err_set(x->e, &ERR_UNSUPPORTED, "${%s is followed by something that hutch does not know",
                name);
        return err_remedy(x->e, "Close it with }, or use :-, :+, :?, #, ##, %% or %%%%.");
    }
    take_if(x, sign);
    bool trims = sign == '#' || sign == '%', longest = trims && take_if(x, sign);
    bool is_set = value && (!colon || *value), chosen = trims || is_set == (sign == '+');
    AUTO_BUF struct buf word = {.max = WORDING_MAX_SIZE};
    x->unused += !chosen;
    if (expand_until(x, '}', &word) < 0)
        return -1;
    x->unused -= !chosen;
    if (trims && value && strlen(value) + word.len > LONGEST_TRIMMED)
        return err_set(x->e, &ERR_INVALID, "%s is too long for # and %%", name);
    if (sign == '?' && chosen && x->how->variables && !x->unused) {
        err_set(x->e, &ERR_INVALID, "%s is not set%s%.200s", name, word.len ? ": " : "",
                buf_str(&word));
        return err_remedy(x->e, "Declare it with ARG, and give --build-arg %s=VALUE.", name);
    }
    if (trims)
        put_trimmed(out, value ? value : "", buf_str(&word), sign == '#', longest);
    else
        buf_printf(out, "%s", chosen ? buf_str(&word) : sign == '+' ? "" : value);
    return 0;
}

/* The dollar sign has been taken. */
// NOLINTNEXTLINE(misc-no-recursion): WORDING_MAX_NESTING bounds it
static int expand_variable(struct expansion *x, struct buf *out)
{
    bool braced = take_if(x, '{');
    AUTO_BUF struct buf name = {.max = WORDING_MAX_SIZE};
    while (x->in.len && (isalnum(peek(x)) || peek(x) == '_'))
        move_one(x, &name);
    if (!name.len && braced)
        return err_set(x->e, &ERR_INVALID, "${ is not followed by a variable's name");
    const char *value = name.len ? json_text_at(x->how->variables, buf_str(&name), NULL) : "$";
    if (braced && !take_if(x, '}'))
        return expand_modified(x, buf_str(&name), value, out);
    buf_printf(out, "%s", value ? value : "");
    return 0;
}

static int unclosed(struct expansion *x, int end)
{
    err_set(x->e, &ERR_INVALID, "a closing %c is missing", end);
    return err_remedy(x->e, "Add it, or put %c before the opening one.", x->how->escape);
}

static bool is_escapable(const struct expansion *x, int end)
{
    int c = peek(x);
    if (x->how->plain_quotes)
        return c == '$';
    return end == '"' ? c == '"' || c == '$' || c == x->how->escape : c != NO_END;
}

// NOLINTNEXTLINE(misc-no-recursion): WORDING_MAX_NESTING bounds it
static int expand_until(struct expansion *x, int end, struct buf *out)
{
    if (++x->depth > WORDING_MAX_NESTING)
        return err_set(x->e, &ERR_INVALID, "variables are nested more than %d deep",
                       WORDING_MAX_NESTING);
    bool sees_quotes = end != '"' && !x->how->plain_quotes;
    for (int status = 0; x->in.len && peek(x) != end;) {
        struct slice literal;
        if (take_if(x, x->how->escape)) {
            if (is_escapable(x, end))
                move_one(x, out);
            else
                buf_append(out, &x->how->escape, 1);
        } else if (take_if(x, '$')) {
            status = expand_variable(x, out);
        } else if (sees_quotes && take_if(x, '"')) {
            status = expand_until(x, '"', out);
        } else if (sees_quotes && take_if(x, '\'')) {
            status = slice_split(&x->in, '\'', &literal) ? 0 : unclosed(x, '\'');
            buf_append(out, literal.ptr, literal.len);
        } else {
            move_one(x, out);
        }
        if (status < 0)
            return -1;
    }
    x->depth--;
    if (out->overflowed)
        return err_set(x->e, &ERR_INVALID, "a value grows beyond %d KiB", WORDING_MAX_SIZE / 1024);
    return end == NO_END || take_if(x, end) ? 0 : unclosed(x, end);
}

char *wording_expand(struct slice text, const struct wording *how, struct err *e)
{
    struct expansion x = {.in = text, .how = how, .e = e};
    AUTO_BUF struct buf out = {.max = WORDING_MAX_SIZE};
    return expand_until(&x, NO_END, &out) < 0 ? NULL : mem_strdup(buf_str(&out));
}
