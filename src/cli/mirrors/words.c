#include "cli/mirrors/words.h"

#include <ctype.h>
#include <string.h>

bool words_next(struct slice *text, struct slice *word)
{
    *text = slice_trim(*text);
    size_t len = 0;
    while (len < text->len && !isspace(text->ptr[len]))
        len++;
    return len && slice_take(text, len, word);
}

struct slice words_unquote(struct slice text)
{
    bool is_quoted = text.len >= 2 && (text.ptr[0] == '"' || text.ptr[0] == '\'') &&
                     text.ptr[text.len - 1] == text.ptr[0];
    return is_quoted ? slice_of(text.ptr + 1, text.len - 2) : text;
}

static bool take_until(struct slice *text, const char *mark, struct slice *before)
{
    const uint8_t *at = text->len ? memmem(text->ptr, text->len, mark, strlen(mark)) : NULL;
    return at && slice_take(text, (size_t)(at - text->ptr), before) &&
           slice_skip_nocase(text, mark);
}

bool words_between(struct slice *text, const char *begin, const char *end, struct slice *inside)
{
    return take_until(text, begin, inside) && take_until(text, end, inside);
}
