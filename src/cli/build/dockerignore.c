#include "cli/build/dockerignore.h"

#include "base/mem.h"
#include "cli/build/lines.h"
#include "cli/build/paths.h"

#include <stdlib.h>
#include <string.h>

struct token {
    enum {
        LITERAL,
        ANY_ONE,
        CLASS,
        ANY_NAME,     /* a run without a slash */
        ANY_PATH,     /* any run */
        MAYBE_LEVELS, /* matches nothing, and lets the next two be skipped */
    } kind;
    uint32_t character;
    struct slice class; /* between the brackets */
};

struct dockerignore_rule {
    bool is_exception;
    char *text;
    size_t count;
    struct token *tokens;
};

/* The bytes of one UTF-8 character as a number, which keeps their order. */
static uint32_t take_character(struct slice *text)
{
    size_t len = 1;
    while (text->ptr[0] >= 0xc0 && len < min_u64(text->len, 4) && (text->ptr[len] & 0xc0) == 0x80)
        len++;
    uint64_t value = 0;
    slice_take_uint(text, len, &value);
    return (uint32_t)value;
}

static bool skip(struct slice *text, char c)
{
    return text->len && text->ptr[0] == (uint8_t)c && take_character(text);
}

static uint32_t take_escaped(struct slice *text)
{
    if (text->len > 1)
        skip(text, '\\');
    return take_character(text);
}

static bool is_in_class(struct slice class, uint32_t c)
{
    bool negated = skip(&class, '^'), found = false;
    while (class.len) {
        uint32_t low = take_escaped(&class);
        uint32_t high = class.len > 1 && skip(&class, '-') ? take_escaped(&class) : low;
        found = found || (c >= low && c <= high);
    }
    return found != negated;
}

static bool take_class(struct slice *text, struct slice *class)
{
    *class = *text;
    while (text->len && text->ptr[0] != ']')
        take_escaped(text);
    class->len -= text->len;
    return skip(text, ']') && class->len;
}

static bool compile(struct dockerignore_rule *rule)
{
    struct slice text = slice_str(rule->text);
    struct token *next = rule->tokens = mem_resize(NULL, text.len + 1, sizeof *next);
    while (text.len) {
        struct token token = {.kind = LITERAL};
        if (skip(&text, '*')) {
            token.kind = skip(&text, '*') ? ANY_PATH : ANY_NAME;
            if (token.kind == ANY_PATH && text.len && text.ptr[0] == '/')
                *next++ = (struct token){.kind = MAYBE_LEVELS};
        } else if (skip(&text, '?')) {
            token.kind = ANY_ONE;
        } else if (skip(&text, '[')) {
            token.kind = CLASS;
            if (!take_class(&text, &token.class))
                return false;
        } else {
            token.character = take_escaped(&text);
        }
        *next++ = token;
    }
    rule->count = (size_t)(next - rule->tokens);
    return true;
}

int dockerignore_parse(const char *name, struct slice text, struct dockerignore *out, struct err *e)
{
    struct lines lines;
    if (lines_open(text, false, &lines, e) < 0) {
        err_set(e, e->kind, "%s has NUL bytes, as UTF-16 does", name);
        return err_remedy(e, "Save it as UTF-8 text.");
    }
    for (struct slice line; lines_take(&lines, &line);) {
        if (skip(&line, '#') || !(line = slice_trim(line)).len)
            continue;
        out->rules = mem_resize(out->rules, out->count + 1, sizeof *out->rules);
        struct dockerignore_rule *rule = &out->rules[out->count++];
        *rule = (struct dockerignore_rule){.is_exception = skip(&line, '!')};
        AUTO_FREE char *typed = slice_dup(slice_trim(line));
        AUTO_FREE char *clean = paths_clean("/", typed);
        /* What begins above the context matches nothing in it. */
        rule->text = mem_strdup(paths_climb_out(typed) ? "" : clean + 1);
        if (!*typed || strlen(typed) > DOCKERIGNORE_MAX_PATTERN || !compile(rule)) {
            err_set(e, &ERR_INVALID, "%s:%d: the pattern is malformed", name, lines.number);
            return err_remedy(e,
                              "Close each [ or write \\[, put a pattern after !, and keep to %d "
                              "bytes.",
                              DOCKERIGNORE_MAX_PATTERN);
        }
    }
    return 0;
}

static bool takes(const struct token *token, uint32_t c)
{
    switch (token->kind) {
    case LITERAL:
        return c == token->character;
    case CLASS:
        return c != '/' && is_in_class(token->class, c);
    case ANY_ONE:
    case ANY_NAME:
        return c != '/';
    case ANY_PATH:
        return true;
    case MAYBE_LEVELS:
        break;
    }
    return false;
}

/* at[i] says that the path so far can have brought the pattern to token i. */
static void skip_empty_matches(const struct dockerignore_rule *rule, bool *at)
{
    for (size_t i = 0; i < rule->count; i++) {
        if (at[i] && rule->tokens[i].kind >= ANY_NAME)
            at[i + 1] = true;
        if (at[i] && rule->tokens[i].kind == MAYBE_LEVELS)
            at[i + 3] = true;
    }
}

/* Returns whether the pattern can still match. */
static bool advance(const struct dockerignore_rule *rule, bool *at, uint32_t c)
{
    bool alive = at[rule->count] = false;
    for (size_t i = rule->count; i-- > 0;) {
        bool moves = at[i] && takes(&rule->tokens[i], c);
        at[i] = moves && rule->tokens[i].kind >= ANY_NAME;
        at[i + 1] = at[i + 1] || moves;
        alive = alive || moves;
    }
    skip_empty_matches(rule, at);
    return alive;
}

enum match { NO_MATCH, MAY_MATCH_WITHIN, MATCH };

/* A pattern that matches a directory matches all within it. */
static enum match match(const struct dockerignore_rule *rule, const char *path)
{
    bool at[DOCKERIGNORE_MAX_PATTERN + 1];
    memset(at, 0, rule->count + 1);
    at[0] = true;
    skip_empty_matches(rule, at);
    for (struct slice rest = slice_str(path); rule->count;) {
        bool ended = !rest.len;
        uint32_t c = ended ? '/' : take_character(&rest);
        if (c == '/' && at[rule->count])
            return MATCH;
        if (!advance(rule, at, c))
            break;
        if (ended)
            return MAY_MATCH_WITHIN;
    }
    return NO_MATCH;
}

enum gather_verdict dockerignore_judge(const void *ignore, const char *path)
{
    const struct dockerignore *list = ignore;
    bool has_exception_within = false;
    for (size_t i = list->count; i-- > 0;) {
        const struct dockerignore_rule *rule = &list->rules[i];
        enum match found = match(rule, path);
        if (found == MATCH && rule->is_exception)
            break;
        if (found == MATCH)
            return has_exception_within ? GATHER_SEARCH : GATHER_LEAVE;
        has_exception_within |= found == MAY_MATCH_WITHIN && rule->is_exception;
    }
    return GATHER_TAKE;
}

void dockerignore_free(struct dockerignore *ignore)
{
    for (; ignore->count; ignore->count--) {
        free(ignore->rules[ignore->count - 1].text);
        free(ignore->rules[ignore->count - 1].tokens);
    }
    mem_drop(&ignore->rules);
}
