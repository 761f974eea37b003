#include "cli/review/rules.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/review/rules_table.h"
#include "json/json.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PATTERNS = 512 };

/* Letters that Unicode folds to ASCII, and marks that some file systems pass over. */
static const struct {
    uint32_t first, last;
    const char *as;
} FOLDS[] = {
    {0x00ad, 0x00ad, ""},    {0x00df, 0x00df, "ss"},  {0x0131, 0x0131, "i"},
    {0x017f, 0x017f, "s"},   {0x034f, 0x034f, ""},    {0x061c, 0x061c, ""},
    {0x115f, 0x1160, ""},    {0x17b4, 0x17b5, ""},    {0x180b, 0x180f, ""},
    {0x1e9e, 0x1e9e, "ss"},  {0x200b, 0x200f, ""},    {0x202a, 0x202e, ""},
    {0x2060, 0x206f, ""},    {0x212a, 0x212a, "k"},   {0x3164, 0x3164, ""},
    {0xfb00, 0xfb00, "ff"},  {0xfb01, 0xfb01, "fi"},  {0xfb02, 0xfb02, "fl"},
    {0xfb03, 0xfb03, "ffi"}, {0xfb04, 0xfb04, "ffl"}, {0xfb05, 0xfb06, "st"},
    {0xfe00, 0xfe0f, ""},    {0xfeff, 0xfeff, ""},    {0xffa0, 0xffa0, ""},
    {0xfff0, 0xfff8, ""},    {0x1bca0, 0x1bca3, ""},  {0x1d173, 0x1d17a, ""},
    {0xe0000, 0xe0fff, ""},
};

/* Appends the fold of the character that starts text, and returns its length. */
static size_t fold_one(struct buf *out, const uint8_t *text)
{
    size_t len = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 1, got = 1;
    uint32_t code = *text & (0x7fU >> len);
    for (; got < len && (text[got] & 0xc0) == 0x80; got++)
        code = code << 6 | (text[got] & 0x3fU);
    for (size_t i = 0; len > 1 && got == len && i < ARRAY_LEN(FOLDS); i++) {
        if (code >= FOLDS[i].first && code <= FOLDS[i].last) {
            buf_append(out, FOLDS[i].as, strlen(FOLDS[i].as));
            return len;
        }
    }
    buf_append_uint(out, 1, *text >= 'A' && *text <= 'Z' ? *text + ('a' - 'A') : *text);
    return 1;
}

char *rules_fold(const char *path)
{
    AUTO_BUF struct buf out = {.max = strlen(path) + 1};
    for (const char *c = path;;) {
        /* FAT and NTFS drop the dots and spaces that end a name. */
        if (*c == '/' || !*c)
            while (out.len && strchr(". ", out.data[out.len - 1]))
                out.len--;
        if (!*c)
            return mem_strdup(buf_str(&out));
        c += fold_one(&out, (const uint8_t *)c);
    }
}

static struct pattern {
    char text[40];
    const struct rule *rule;
} patterns[MAX_PATTERNS + 1];

static const struct pattern *all_patterns(void)
{
    size_t count = 0;
    if (patterns[0].rule)
        return patterns;
    for (const struct rule *rule = RULES; rule->what; rule++) {
        for (struct slice rest = slice_str(rule->patterns), word; rest.len; count++) {
            slice_split(&rest, ' ', &word);
            if (count == MAX_PATTERNS ||
                !slice_to_str(word, patterns[count].text, sizeof patterns->text))
                abort();
            patterns[count].rule = rule;
        }
    }
    return patterns;
}

static const char *next_name(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

const struct rule *rules_match(const char *folded)
{
    for (const struct pattern *p = all_patterns(); p->rule; p++) {
        int flags = FNM_PATHNAME | (p->rule->test == RULE_ALWAYS ? FNM_LEADING_DIR : 0);
        for (const char *from = folded; from; from = next_name(from))
            if ((*p->text == *from || *p->text == '*') && fnmatch(p->text, from, flags) == 0)
                return p->rule;
    }
    return NULL;
}

const struct rule *rules_match_above(const char *folded)
{
    const char *slash = strrchr(folded, '/'), *name = slash ? slash + 1 : folded;
    size_t len = strlen(name);
    for (const struct pattern *p = all_patterns(); p->rule; p++)
        if (strncmp(p->text, name, len) == 0 && p->text[len] == '/')
            return p->rule;
    return NULL;
}

bool rules_is_git_dir(const char *folded)
{
    /* NTFS has short names and streams, and Windows also parts names at a backslash. */
    for (const char *name = folded;; name++) {
        struct slice stem = slice_of(name, strcspn(name, "/\\:"));
        if (slice_equals(stem, ".git") || slice_equals(stem, "git~1"))
            return true;
        name += strcspn(name, "/\\");
        if (!*name)
            return false;
    }
}

static const json_t *member(const json_t *object, struct slice dotted)
{
    for (struct slice key; object && dotted.len;) {
        slice_split(&dotted, '.', &key);
        AUTO_FREE char *text = slice_dup(key);
        object = json_object_get(object, text);
    }
    return object;
}

static bool differ(const json_t *a, const json_t *b)
{
    return a != b && !json_equal(a, b);
}

/* Whether a watched script calls, by its name, another that has changed. */
static bool calls_changed_script(const json_t *script, const json_t *before, json_t *after)
{
    const char *text = json_string_value(script), *name;
    json_t *value;
    json_object_foreach (json_object_get(after, "scripts"), name, value) {
        bool is_stage = text_starts_with(name, "pre") || text_starts_with(name, "post");
        const char *stem = is_stage ? name + (name[1] == 'r' ? 3 : 4) : name;
        if (text && (strstr(text, name) || (*stem && strstr(text, stem))) &&
            differ(json_object_get(json_object_get(before, "scripts"), name), value))
            return true;
    }
    return false;
}

static bool members_differ(const struct rule *rule, struct slice before, struct slice after)
{
    struct err e;
    AUTO_JSON json_t *old = before.len ? json_parse(before, &e) : json_object();
    AUTO_JSON json_t *new = after.len ? json_parse(after, &e) : json_object();
    if (!old || !new)
        return true; /* a laxer parser may still find a script in it */
    for (struct slice rest = slice_str(rule->watched), key; rest.len;) {
        slice_split(&rest, ' ', &key);
        if (differ(member(old, key), member(new, key)) ||
            calls_changed_script(member(new, key), old, new))
            return true;
    }
    return false;
}

static bool holds_word(const struct rule *rule, struct slice line)
{
    for (struct slice rest = slice_str(rule->watched), word; rest.len && line.len;) {
        slice_split(&rest, ' ', &word);
        if (memmem(line.ptr, line.len, word.ptr, word.len))
            return true;
    }
    /* TOML could spell the word with escapes. */
    return slice_contains(line, "\\u00") || slice_contains(line, "\\U00") ||
           slice_contains(line, "\\x");
}

/* Without spaces and quotes. A list that is left open runs on to its end. */
static void keep_watched_lines(const struct rule *rule, struct slice rest, struct buf *out)
{
    for (bool in_list = false; rest.len;) {
        struct slice line;
        slice_split(&rest, '\n', &line);
        size_t start = out->len;
        for (size_t i = 0; i < line.len; i++)
            if (!strchr(" \t\r\"'", line.ptr[i]))
                buf_append(out, &line.ptr[i], 1);
        if (out->len == start)
            continue;
        struct slice kept = slice_of(out->data + start, out->len - start);
        if (in_list || holds_word(rule, kept))
            in_list =
                (in_list || memchr(kept.ptr, '[', kept.len)) && !memchr(kept.ptr, ']', kept.len);
        else
            out->len = start;
    }
}

bool rules_test(const struct rule *rule, struct slice before, struct slice after)
{
    if (rule->test != RULE_LINES)
        return rule->test == RULE_ALWAYS || members_differ(rule, before, after);
    AUTO_BUF struct buf old = {.max = before.len}, new = {.max = after.len};
    keep_watched_lines(rule, before, &old);
    keep_watched_lines(rule, after, &new);
    return !slice_same(buf_slice(&old), buf_slice(&new));
}
