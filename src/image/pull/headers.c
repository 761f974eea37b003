#include "image/pull/headers.h"

#include "json/list.h"

#include <string.h>

static bool is_among(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

static bool take_byte(struct slice *in, const char *set)
{
    return in->len && is_among(in->ptr[0], set) && slice_take(in, 1, &(struct slice){0});
}

static void skip(struct slice *in, const char *set)
{
    while (take_byte(in, set))
        continue;
}

static struct slice take_word(struct slice *in, const char *ends)
{
    size_t len = 0;
    while (len < in->len && in->ptr[len] > ' ' && in->ptr[len] < 0x7f &&
           !is_among(in->ptr[len], ends))
        len++;
    struct slice word;
    slice_take(in, len, &word);
    return word;
}

/* Some registries leave a URL unquoted. */
static bool take_value(struct slice *in, struct buf *out)
{
    if (!take_byte(in, "\"")) {
        struct slice word = take_word(in, ",\"");
        return !word.len || buf_append(out, word.ptr, word.len);
    }
    while (!take_byte(in, "\"")) {
        struct slice byte;
        take_byte(in, "\\");
        if (!slice_take(in, 1, &byte) || byte.ptr[0] < ' ' || byte.ptr[0] == 0x7f ||
            !buf_append(out, byte.ptr, 1))
            return false;
    }
    return true;
}

static char *place_for(struct challenge *c, struct slice name)
{
    if (slice_equals_nocase(name, "realm"))
        return c->realm;
    if (slice_equals_nocase(name, "service"))
        return c->service;
    return slice_equals_nocase(name, "scope") ? c->scope : NULL;
}

void challenge_parse(struct slice header, struct challenge *out)
{
    *out = (struct challenge){0};
    for (;;) {
        skip(&header, " \t,");
        struct slice name = take_word(&header, ",=\"");
        skip(&header, " \t");
        bool is_parameter = take_byte(&header, "=");
        if (!name.len || (!is_parameter && out->scheme == CHALLENGE_BEARER))
            return;
        if (!is_parameter) {
            if (slice_equals_nocase(name, "Bearer"))
                out->scheme = CHALLENGE_BEARER;
            else if (slice_equals_nocase(name, "Basic"))
                out->scheme = CHALLENGE_BASIC;
            continue;
        }
        AUTO_BUF struct buf value = {.max = CHALLENGE_VALUE_SIZE - 1};
        skip(&header, " \t");
        if (!take_value(&header, &value))
            return;
        char *place = out->scheme == CHALLENGE_BEARER ? place_for(out, name) : NULL;
        if (place)
            memcpy(place, buf_str(&value), value.len + 1);
    }
}

/* OCI's are all `299 - "text"`. Any other is a cache's. */
void warnings_parse(struct slice header, json_t *warnings)
{
    while (json_array_size(warnings) < MOST_WARNINGS && slice_skip(&header, "299 - ")) {
        AUTO_BUF struct buf value = {.max = LONGEST_WARNING};
        if (!take_value(&header, &value))
            return;
        if (value.len)
            list_add(warnings, json_lossy(buf_slice(&value)));
        skip(&header, " \t,");
    }
}
