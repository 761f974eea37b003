#include "cli/mirrors/words.h"

#include <ctype.h>
#include <string.h>

struct slice words_trim(struct slice text)
{
    struct slice space;
    while (text.len && isspace(text.ptr[0]))
        slice_take(&text, 1, &space);
    while (text.len && isspace(text.ptr[text.len - 1]))
        text.len--;
    return text;
}

bool words_next(struct slice *text, struct slice *word)
{
    *text = words_trim(*text);
    size_t len = 0;
    while (len < text->len && !isspace(text->ptr[len]))
        len++;
    return len && slice_take(text, len, word);
}

bool words_skip(struct slice *text, const char *prefix)
{
    struct slice rest = *text, start;
    if (!slice_take(&rest, strlen(prefix), &start) || !slice_equals_nocase(start, prefix))
        return false;
    *text = rest;
    return true;
}

struct slice words_unquote(struct slice text)
{
    bool is_quoted = text.len >= 2 && (text.ptr[0] == '"' || text.ptr[0] == '\'') &&
                     text.ptr[text.len - 1] == text.ptr[0];
    return is_quoted ? slice_of(text.ptr + 1, text.len - 2) : text;
}

bool words_end_with(struct slice text, const char *suffix)
{
    struct slice start;
    return slice_take(&text, text.len - strlen(suffix), &start) && slice_equals(text, suffix);
}

static bool take_until(struct slice *text, const char *mark, struct slice *before)
{
    const uint8_t *at = text->len ? memmem(text->ptr, text->len, mark, strlen(mark)) : NULL;
    return at && slice_take(text, (size_t)(at - text->ptr), before) && words_skip(text, mark);
}

bool words_between(struct slice *text, const char *begin, const char *end, struct slice *inside)
{
    return take_until(text, begin, inside) && take_until(text, end, inside);
}
