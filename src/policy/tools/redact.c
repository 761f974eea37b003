#include "policy/tools/redact.h"

#include "base/mem.h"
#include "policy/tools/glob.h"

#include <ctype.h>
#include <string.h>

enum { MAX_TEXT_MIB = 64, MAX_NESTED_TEXTS = 4, MAX_VALUES = 250000 };

struct sweep {
    json_t *fields, *words, *texts;
    size_t count;
    unsigned nested_texts;
};

static bool is_word_byte(uint8_t byte)
{
    return isalnum(byte) || (byte && strchr("_-.@+", byte));
}

static bool is_secret_word(const struct sweep *s, struct slice word)
{
    for (size_t i = 0; i < json_array_size(s->words); i++)
        if (glob_matches(json_string_value(json_array_get(s->words, i)), word))
            return true;
    return false;
}

static void replace_words(struct sweep *s, struct slice text, struct buf *out)
{
    for (size_t at = 0, end; at < text.len; at = end) {
        for (end = at + 1; isalnum(text.ptr[at]) && end < text.len && is_word_byte(text.ptr[end]);)
            end++;
        size_t last = end; /* a full stop is no part of it */
        while (last > at + 1 && text.ptr[last - 1] == '.')
            last--;
        struct slice word = slice_of(text.ptr + at, last - at);
        bool goes = isalnum(word.ptr[0]) && is_secret_word(s, word);
        s->count += goes;
        word = goes ? slice_str(REDACTED) : word;
        buf_append(out, word.ptr, word.len);
        buf_append(out, text.ptr + last, end - last);
    }
}

static void replace_text(struct sweep *s, struct slice text, const json_t *secret, struct buf *out)
{
    size_t len = json_string_length(secret);
    for (const uint8_t *found;
         (found = memmem(text.ptr, text.len, json_string_value(secret), len));) {
        size_t before = (size_t)(found - text.ptr);
        buf_append(out, text.ptr, before);
        buf_append(out, REDACTED, strlen(REDACTED));
        text = slice_of(found + len, text.len - before - len);
        s->count++;
    }
    buf_append(out, text.ptr, text.len);
}

static void set_text(json_t *string, struct buf *text)
{
    if (text->overflowed || json_string_setn(string, buf_str(text), text->len) < 0)
        json_string_set(string, REDACTED);
    buf_free(text);
}

static bool is_secret_field(const struct sweep *s, const char *name)
{
    for (size_t i = 0; i < json_array_size(s->fields); i++)
        if (slice_equals_nocase(json_slice(json_array_get(s->fields, i)), name))
            return true;
    return false;
}

static bool may_be_json(const json_t *string)
{
    const char *text = json_string_value(string), *start = text + strspn(text, " \t\r\n");
    return *start == '{' || *start == '[';
}

/* An id beyond 64 bits must not hide its neighbours. */
static json_t *read_json(const json_t *string)
{
    const char *text = json_string_value(string);
    size_t len = json_string_length(string);
    json_t *value = json_loadb(text, len, JSON_ALLOW_NUL, NULL);
    return value ? value : json_loadb(text, len, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

/* NOLINTBEGIN(misc-no-recursion): the parser's depth and MAX_NESTED_TEXTS bound it */
static void sweep_value(struct sweep *s, json_t *value);

/* Most servers give their data as JSON within a text. */
static void sweep_text(struct sweep *s, json_t *string)
{
    bool is_read = s->nested_texts < MAX_NESTED_TEXTS && may_be_json(string);
    if (is_read && json_count_values(json_slice(string)) > MAX_VALUES) {
        json_string_set(string, REDACTED);
        s->count++;
        return;
    }
    AUTO_BUF struct buf out = {.max = MIB(MAX_TEXT_MIB)};
    AUTO_JSON json_t *inner = is_read ? read_json(string) : NULL;
    size_t before = s->count;
    s->nested_texts++;
    sweep_value(s, inner);
    s->nested_texts--;
    if (s->count > before) {
        json_write(&out, inner);
        set_text(string, &out);
    }
    for (size_t i = 0; i < json_array_size(s->texts); i++) {
        replace_text(s, json_slice(string), json_array_get(s->texts, i), &out);
        set_text(string, &out);
    }
    if (json_array_size(s->words)) {
        replace_words(s, json_slice(string), &out);
        set_text(string, &out);
    }
}

static void sweep_value(struct sweep *s, json_t *value)
{
    if (json_is_string(value))
        sweep_text(s, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        sweep_value(s, json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        bool goes = is_secret_field(s, json_object_iter_key(at));
        s->count += goes;
        if (goes)
            json_object_iter_set_new(value, at, json_string(REDACTED));
        else
            sweep_value(s, json_object_iter_value(at));
    }
}
/* NOLINTEND(misc-no-recursion) */

/* Its own members are MCP's, so they are no fields; and some are no text. */
static void sweep_content(struct sweep *s, json_t *item)
{
    const char *name;
    json_t *value;
    json_object_foreach (item, name, value)
        if (strcmp(name, "type") != 0 && strcmp(name, "data") != 0 && strcmp(name, "blob") != 0 &&
            strcmp(name, "mimeType") != 0 && strcmp(name, "resource") != 0)
            sweep_value(s, value);
}

size_t redact_result(const json_t *rules, json_t *result)
{
    AUTO_JSON json_t *fields = json_array(), *words = json_array(), *texts = json_array();
    struct sweep s = {.fields = fields, .words = words, .texts = texts};
    size_t i;
    json_t *item;
    json_array_foreach (rules, i, item) {
        json_array_extend(fields, json_object_get(item, "fields"));
        json_array_extend(words, json_object_get(item, "words"));
        json_array_extend(texts, json_object_get(item, "texts"));
    }
    if (!json_array_size(fields) && !json_array_size(words) && !json_array_size(texts))
        return 0;
    json_array_foreach (json_object_get(result, "content"), i, item) {
        sweep_content(&s, item);
        sweep_content(&s, json_object_get(item, "resource"));
    }
    sweep_value(&s, json_object_get(result, "structuredContent"));
    return s.count;
}
