#include "tree/project/gitignore.h"

#include "base/mem.h"
#include "tree/project/git_head.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_RULE = 1024 };

struct line {
    struct slice pattern;
    bool negated, only_directories, anchored;
};

struct gitignore_rule {
    char *pattern;
    size_t base_len;
    bool negated, only_directories, anchored;
    const char *ending; /* what a matching path must end with; borrows from the pattern */
};

static bool drop_first(struct slice *s, uint8_t c)
{
    struct slice first;
    return s->len && s->ptr[0] == c && slice_take(s, 1, &first);
}

static bool drop_last(struct slice *s, uint8_t c)
{
    bool there = s->len && s->ptr[s->len - 1] == c;
    s->len -= there;
    return there;
}

static struct slice without_trailing_spaces(struct slice text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text.len; i++) {
        bool escapes = text.ptr[i] == '\\' && i + 1 < text.len;
        i += escapes;
        if (escapes || text.ptr[i] != ' ')
            kept = i + 1;
    }
    return slice_of(text.ptr, kept);
}

static bool next_line(struct slice *text, struct line *out)
{
    for (struct slice s; text->len;) {
        slice_split(text, '\n', &s);
        drop_last(&s, '\r');
        s = without_trailing_spaces(s);
        if (!s.len || s.ptr[0] == '#' || s.len > LONGEST_RULE || memchr(s.ptr, 0, s.len))
            continue;
        out->negated = drop_first(&s, '!');
        out->only_directories = drop_last(&s, '/');
        out->anchored = memchr(s.ptr, '/', s.len);
        drop_first(&s, '/');
        out->pattern = s;
        if (s.len)
            return true;
    }
    return false;
}

static struct slice without_byte_order_mark(struct slice text)
{
    slice_skip(&text, "\xef\xbb\xbf");
    return text;
}

static const char *plain_ending(const char *pattern)
{
    const char *ending = pattern + strlen(pattern);
    while (ending > pattern && !strchr("*?[]\\/", ending[-1]))
        ending--;
    return ending;
}

void gitignore_add(struct gitignore *ig, size_t base_len, struct slice text)
{
    text = without_byte_order_mark(text);
    for (struct line line; ig->scope.end < GITIGNORE_MAX_RULES && next_line(&text, &line);) {
        if (ig->scope.end == ig->capacity) {
            ig->capacity = max_u64(2 * ig->capacity, 64);
            ig->rules = mem_resize(ig->rules, ig->capacity, sizeof *ig->rules);
        }
        char *pattern = slice_dup(line.pattern);
        ig->rules[ig->scope.end++] = (struct gitignore_rule){pattern,       base_len,
                                                             line.negated,  line.only_directories,
                                                             line.anchored, plain_ending(pattern)};
    }
}

void gitignore_add_file(struct gitignore *ig, size_t base_len, int dir_fd)
{
    AUTO_BUF struct buf text = {.max = GITIGNORE_MAX_FILE};
    if (project_read_file(dir_fd, ".gitignore", &text) == 0)
        gitignore_add(ig, base_len, buf_slice(&text));
}

void gitignore_restart(struct gitignore *ig, size_t base_len, struct slice text)
{
    ig->scope.first = ig->scope.end;
    gitignore_add(ig, base_len, text);
}

void gitignore_leave(struct gitignore *ig, struct gitignore_scope outer)
{
    while (ig->scope.end > outer.end)
        free(ig->rules[--ig->scope.end].pattern);
    ig->scope = outer;
}

static bool is_any_depth(struct slice part)
{
    for (size_t i = 0; i < part.len; i++)
        if (part.ptr[i] != '*')
            return false;
    return part.len >= 2;
}

static bool name_matches(struct slice part, struct slice name)
{
    char pattern_text[LONGEST_RULE + 1], name_text[NAME_MAX + 1];
    return slice_to_str(part, pattern_text, sizeof pattern_text) &&
           slice_to_str(name, name_text, sizeof name_text) &&
           fnmatch(pattern_text, name_text, 0) == 0;
}

/* Only the latest ** is ever gone back to, so that no pattern takes exponential time. */
static bool path_matches(struct slice pattern, struct slice path)
{
    struct slice again_pattern = {0}, again_path = {0}, part, name;
    while (path.len) {
        slice_split(&pattern, '/', &part);
        if (is_any_depth(part)) {
            if (!pattern.len)
                return true;
            again_pattern = pattern;
            again_path = path;
            continue;
        }
        slice_split(&path, '/', &name);
        if (name_matches(part, name))
            continue;
        if (!again_pattern.len)
            return false;
        slice_split(&again_path, '/', &name);
        pattern = again_pattern;
        path = again_path;
    }
    return !pattern.len;
}

bool gitignore_matches(const struct gitignore *ig, const char *path, bool is_directory)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    size_t name_len = strlen(name);
    for (size_t i = ig->scope.end; i-- > ig->scope.first;) {
        const struct gitignore_rule *rule = &ig->rules[i];
        size_t ending_len = strlen(rule->ending);
        if ((rule->only_directories && !is_directory) || ending_len > name_len ||
            strcmp(name + name_len - ending_len, rule->ending) != 0)
            continue;
        if (rule->anchored
                ? path_matches(slice_str(rule->pattern), slice_str(path + rule->base_len))
                : fnmatch(rule->pattern, name, 0) == 0)
            return !rule->negated;
    }
    return false;
}

static void put_line(const struct line *line, struct slice pattern, struct buf *out)
{
    if (pattern.len)
        buf_printf(out, "%s%s%.*s%s\n", line->negated ? "!" : "", line->anchored ? "/" : "",
                   (int)pattern.len, (const char *)pattern.ptr, line->only_directories ? "/" : "");
}

/* An anchored rule, from one directory further down. */
static void put_lowered(const struct line *line, struct slice directory, struct buf *out)
{
    struct slice rest = line->pattern, part;
    slice_split(&rest, '/', &part);
    if (is_any_depth(part))
        put_line(line, line->pattern, out);
    while (is_any_depth(part))
        slice_split(&rest, '/', &part);
    if (name_matches(part, directory))
        put_line(line, rest, out);
}

void gitignore_rebase(struct slice text, const char *path, struct buf *out)
{
    AUTO_BUF struct buf rules = {.max = GITIGNORE_MAX_FILE};
    text = without_byte_order_mark(text);
    buf_append(&rules, text.ptr, text.len);
    for (struct slice rest = slice_str(path), directory; rest.len;) {
        slice_split(&rest, '/', &directory);
        struct buf lowered = {.max = GITIGNORE_MAX_FILE};
        text = buf_slice(&rules);
        for (struct line line; next_line(&text, &line);)
            if (line.anchored)
                put_lowered(&line, directory, &lowered);
            else
                put_line(&line, line.pattern, &lowered);
        buf_free(&rules);
        rules = lowered;
    }
    buf_printf(out, "%s\n", buf_str(&rules));
}

void gitignore_free(struct gitignore *ig)
{
    gitignore_leave(ig, (struct gitignore_scope){0});
    free(ig->rules);
    *ig = (struct gitignore){0};
}
