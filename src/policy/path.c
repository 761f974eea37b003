#include "policy/path.h"

#include "base/mem.h"
#include "base/text.h"
#include "wire/url.h"

#include <ctype.h>
#include <string.h>

/* A token is a byte, or one of these. */
enum { ANY_IN_SEGMENT = 256, ANY };

/* What Unicode normalisation turns into a dot, a slash or a backslash. */
static const char *const LOOKALIKES[] = {"\u2024", "\u2025", "\ufe30", "\ufe52",
                                         "\ufe68", "\uff0e", "\uff0f", "\uff3c"};

static const char *check_decoded(struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.ptr[i];
        if (c < ' ' || c == 0x7f)
            return "the path has a control character";
        if (c == '\\')
            return "the path has a backslash";
        if (c == ';')
            return "the path has a ';'";
        if (c == '?' || c == '#')
            return "the path has a '#' or an encoded '?'";
        if (c == '%' && text.len - i > 2 && (isxdigit(text.ptr[i + 1]) || text.ptr[i + 1] == 'u') &&
            isxdigit(text.ptr[i + 2]))
            return "the path is encoded twice";
    }
    for (size_t i = 0; i < ARRAY_LEN(LOOKALIKES); i++)
        if (memmem(text.ptr, text.len, LOOKALIKES[i], strlen(LOOKALIKES[i])))
            return "the path has a character that resembles a dot or a slash";
    return text_is_utf8(text) ? NULL : "the path is not UTF-8";
}

/* Some servers drop a segment's trailing spaces and dots before they look for "..". */
static bool is_only_dots(struct slice segment)
{
    for (size_t i = 0; i < segment.len; i++)
        if (segment.ptr[i] != '.' && segment.ptr[i] != ' ')
            return false;
    return segment.len > 0;
}

static const char *check_segments(struct slice path, bool for_mirror)
{
    struct slice segment;
    for (bool more = slice_split(&path, '/', &segment); more;) {
        more = slice_split(&path, '/', &segment);
        if (segment.len == 0 && more)
            return "the path has a doubled slash";
        if (is_only_dots(segment) && !(for_mirror && slice_equals(segment, ".")))
            return "the path has a dot segment";
    }
    return NULL;
}

static const char *decode_segment(struct slice segment, bool for_mirror, struct buf *out)
{
    size_t start = out->len, slashes = 0;
    if (!url_decode(out, segment, false))
        return "the path has a broken percent escape";
    for (size_t i = start; i < out->len; i++)
        slashes += out->data[i] == '/';
    if (slashes > 0 && !(for_mirror && slashes == 1 && out->data[start] == '@'))
        return "the path has an encoded slash";
    return NULL;
}

const char *path_normalise(struct slice target, bool for_mirror, struct buf *out)
{
    struct slice rest, segment;
    slice_split(&target, '?', &rest);
    if (rest.len > PATH_MAX_BYTES)
        return "the path is longer than 8192 bytes";
    if (!slice_split(&rest, '/', &segment) || segment.len > 0)
        return "the path does not start with a slash";
    for (bool more = true; more;) {
        more = slice_split(&rest, '/', &segment);
        buf_append(out, "/", 1);
        const char *problem = decode_segment(segment, for_mirror, out);
        if (problem)
            return problem;
    }
    const char *problem = check_decoded(buf_slice(out));
    return problem ? problem : check_segments(buf_slice(out), for_mirror);
}

void path_pattern_quote(struct slice path, struct buf *out)
{
    for (size_t i = 0; i < path.len; i++) {
        if (path.ptr[i] && strchr("/@:+,=", path.ptr[i]))
            buf_append(out, &path.ptr[i], 1);
        else
            url_encode(out, slice_of(&path.ptr[i], 1));
    }
}

static int refuse_pattern(const char *problem, struct err *e)
{
    err_set(e, &ERR_INVALID, "this pattern could match no request: %s", problem);
    return err_remedy(e, "Write a plain path with no query, such as \"/repos/acme/**\"; * matches "
                         "within a segment and ** across segments.");
}

int path_pattern_read(const char *text, struct buf *out, struct err *e)
{
    AUTO_BUF struct buf decoded = {.max = PATH_MAX_BYTES};
    const char *problem = strchr(text, '?')     ? "the query is never matched"
                          : strstr(text, "***") ? "it has three stars in a row"
                                                : path_normalise(slice_str(text), false, &decoded);
    if (problem)
        return refuse_pattern(problem, e);
    size_t start = out->len;
    struct slice rest = slice_str(text), literal;
    for (bool more = true; more;) {
        more = slice_split(&rest, '*', &literal);
        buf_consume(&decoded, decoded.len);
        url_decode(&decoded, literal, false);
        path_pattern_quote(buf_slice(&decoded), out);
        buf_append(out, "*", more);
    }
    if (out->overflowed || out->len - start > PATH_MAX_PATTERN)
        return refuse_pattern("it is longer than 1024 bytes when encoded", e);
    return 0;
}

static unsigned hex_value(char digit)
{
    return (unsigned)(digit <= '9' ? digit - '0' : digit - 'A' + 10) & 0xf;
}

static size_t tokenise(const char *pattern, uint16_t tokens[PATH_MAX_PATTERN])
{
    size_t count = 0;
    for (const char *next = pattern; *next && count < PATH_MAX_PATTERN; next++) {
        if (next[0] == '*') {
            tokens[count++] = next[1] == '*' ? ANY : ANY_IN_SEGMENT;
            next += next[1] == '*';
        } else if (next[0] == '%' && next[1] && next[2]) {
            tokens[count++] = (uint16_t)(hex_value(next[1]) << 4 | hex_value(next[2]));
            next += 2;
        } else {
            tokens[count++] = (uint8_t)*next;
        }
    }
    return count;
}

/* Follows every way of matching at once: reached[i] says that i tokens can match what was fed. */
struct matcher {
    uint16_t tokens[PATH_MAX_PATTERN];
    size_t count;
    bool reached[PATH_MAX_PATTERN + 1];
};

static void matcher_start(struct matcher *m, const char *pattern)
{
    m->count = tokenise(pattern, m->tokens);
    m->reached[0] = true;
    for (size_t i = 0; i < m->count; i++)
        m->reached[i + 1] = m->reached[i] && m->tokens[i] >= ANY_IN_SEGMENT;
}

/* False once nothing can match any more. */
static bool matcher_feed(struct matcher *m, unsigned fed)
{
    bool was_reached = m->reached[0], alive = false;
    m->reached[0] = false;
    for (size_t i = 0; i < m->count; i++) {
        unsigned token = m->tokens[i];
        bool absorbs = token == ANY || (fed != '/' && fed != ANY);
        bool now = token >= ANY_IN_SEGMENT ? m->reached[i] || (m->reached[i + 1] && absorbs)
                                           : was_reached && token == fed;
        was_reached = m->reached[i + 1];
        m->reached[i + 1] = now;
        alive = alive || now;
    }
    return alive;
}

bool path_matches(const char *pattern, struct slice path)
{
    struct matcher m;
    matcher_start(&m, pattern);
    for (size_t i = 0; i < path.len; i++)
        if (!matcher_feed(&m, path.ptr[i]))
            return false;
    return m.reached[m.count];
}

bool path_pattern_contains(const char *outer, const char *inner)
{
    struct matcher m;
    uint16_t tokens[PATH_MAX_PATTERN];
    size_t count = tokenise(inner, tokens);
    matcher_start(&m, outer);
    for (size_t i = 0; i < count; i++)
        if (!matcher_feed(&m, tokens[i]))
            return false;
    return m.reached[m.count];
}
