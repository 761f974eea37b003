#include "gate/inspect/fields.h"

#include "base/mem.h"
#include "wire/url.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct shelved {
    struct shelved *before;
    uint8_t bytes[];
};

uint8_t *shelf_copy(struct shelf *shelf, struct slice bytes)
{
    struct shelved *item = mem_zalloc(sizeof *item + bytes.len + 1);
    memcpy(item->bytes, slice_of(bytes.ptr, bytes.len).ptr, bytes.len);
    item->before = shelf->last;
    shelf->last = item;
    shelf->size += bytes.len;
    return item->bytes;
}

struct slice shelf_keep(struct shelf *shelf, struct slice bytes)
{
    return slice_of(shelf_copy(shelf, bytes), bytes.len);
}

void shelf_free(struct shelf *shelf)
{
    while (shelf->last) {
        struct shelved *item = shelf->last;
        shelf->last = item->before;
        free(item);
    }
    shelf->size = 0;
}

static int fold(uint8_t c)
{
    return c == '_' || c == '.' ? '-' : tolower(c);
}

static bool reads_as(const uint8_t *name, const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if (fold(name[i]) != fold((uint8_t)text[i]))
            return false;
    return true;
}

bool field_is(struct slice name, const char *other)
{
    return name.len == strlen(other) && reads_as(name.ptr, other, name.len);
}

static bool fits_pattern(struct slice name, const char *pattern)
{
    bool any_start = *pattern == '*';
    const char *text = pattern + any_start;
    size_t len = strlen(text);
    bool any_end = len && text[len - 1] == '*';
    len -= any_end;
    if (len > name.len)
        return false;
    size_t slack = name.len - len;
    for (size_t at = any_end ? 0 : slack; at <= (any_start ? slack : 0); at++)
        if (reads_as(name.ptr + at, text, len))
            return true;
    return false;
}

bool field_is_among(struct slice name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fits_pattern(name, *patterns))
            return true;
    return false;
}

static const struct http_header *find(const struct message *message, const char *name)
{
    for (size_t i = 0; i < message->header_count; i++)
        if (slice_equals_nocase(message->headers[i].name, name))
            return &message->headers[i];
    return NULL;
}

struct slice message_get(const struct message *message, const char *name)
{
    const struct http_header *header = find(message, name);
    return header ? header->value : slice_str("");
}

bool message_has(const struct message *message, const char *name)
{
    return find(message, name) != NULL;
}

static void remove_named(struct message *message, struct slice name)
{
    size_t kept = 0;
    for (size_t i = 0; i < message->header_count; i++) {
        struct slice other = message->headers[i].name;
        if (other.len != name.len || !reads_as(other.ptr, (const char *)name.ptr, name.len))
            message->headers[kept++] = message->headers[i];
    }
    message->header_count = kept;
}

void message_remove(struct message *message, const char *name)
{
    remove_named(message, slice_str(name));
}

void message_set(struct message *message, struct slice name, struct slice value)
{
    remove_named(message, name);
    assert(message->header_count < ARRAY_LEN(message->headers));
    message->headers[message->header_count++] = (struct http_header){name, value};
}

struct slice target_path(struct slice target)
{
    struct slice path;
    slice_split(&target, '?', &path);
    return path;
}

struct slice target_query(struct slice target)
{
    struct slice path;
    slice_split(&target, '?', &path);
    return target;
}

bool query_next(struct slice *query, struct slice *name, struct slice *value)
{
    if (!query->len)
        return false;
    size_t len = 0;
    while (len < query->len && query->ptr[len] != '&' && query->ptr[len] != ';')
        len++;
    struct slice separator;
    slice_take(query, len, value);
    slice_take(query, 1, &separator);
    slice_split(value, '=', name);
    return true;
}

bool parameter_is_among(struct slice name, const char *const *patterns)
{
    AUTO_BUF struct buf decoded = {.max = name.len};
    return url_decode(&decoded, name, true) &&
           field_is_among(slice_trim(buf_slice(&decoded)), patterns);
}
