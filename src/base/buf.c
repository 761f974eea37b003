#include "base/buf.h"

#include "base/mem.h"

#include <assert.h>
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct slice slice_of(const void *ptr, size_t len)
{
    /* Never NULL, so that an empty slice is safe to hand to the mem* functions. */
    return (struct slice){ptr ? ptr : "", len};
}

struct slice slice_str(const char *text)
{
    return slice_of(text, strlen(text));
}

bool slice_take(struct slice *in, size_t n, struct slice *out)
{
    if (n > in->len)
        return false;
    *out = slice_of(in->ptr, n);
    *in = slice_of(out->ptr + n, in->len - n);
    return true;
}

bool slice_split(struct slice *in, char separator, struct slice *out)
{
    const uint8_t *found = in->len ? memchr(in->ptr, separator, in->len) : NULL;
    slice_take(in, found ? (size_t)(found - in->ptr) : in->len, out);
    struct slice dropped;
    return slice_take(in, 1, &dropped);
}

bool slice_take_uint(struct slice *in, size_t width, uint64_t *out)
{
    struct slice bytes;
    if (!slice_take(in, width, &bytes))
        return false;
    *out = 0;
    for (size_t i = 0; i < width; i++)
        *out = *out << 8 | bytes.ptr[i];
    return true;
}

bool slice_take_sized(struct slice *in, size_t width, struct slice *out)
{
    uint64_t len;
    return slice_take_uint(in, width, &len) && slice_take(in, len, out);
}

static bool skip_if(struct slice *in, const char *prefix,
                    bool (*equals)(struct slice, const char *))
{
    struct slice rest = *in, start;
    if (!slice_take(&rest, strlen(prefix), &start) || !equals(start, prefix))
        return false;
    *in = rest;
    return true;
}

bool slice_skip(struct slice *in, const char *prefix)
{
    return skip_if(in, prefix, slice_equals);
}

bool slice_skip_nocase(struct slice *in, const char *prefix)
{
    return skip_if(in, prefix, slice_equals_nocase);
}

struct slice slice_trim(struct slice s)
{
    while (s.len && isspace(s.ptr[0]))
        s = slice_of(s.ptr + 1, s.len - 1);
    while (s.len && isspace(s.ptr[s.len - 1]))
        s.len--;
    return s;
}

bool slice_same(struct slice a, struct slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

bool slice_equals(struct slice s, const char *text)
{
    return slice_same(s, slice_str(text));
}

bool slice_equals_nocase(struct slice s, const char *text)
{
    return s.len == strlen(text) &&
           (s.len == 0 || strncasecmp((const char *)s.ptr, text, s.len) == 0);
}

bool slice_starts_with(struct slice s, const char *prefix)
{
    return slice_skip(&s, prefix);
}

bool slice_ends_with(struct slice s, const char *suffix)
{
    struct slice start;
    size_t len = strlen(suffix);
    return len <= s.len && slice_take(&s, s.len - len, &start) && slice_equals(s, suffix);
}

bool slice_contains(struct slice s, const char *part)
{
    return s.len && memmem(s.ptr, s.len, part, strlen(part));
}

bool slice_is_zeros(struct slice s)
{
    return s.len == 0 || (s.ptr[0] == 0 && memcmp(s.ptr, s.ptr + 1, s.len - 1) == 0);
}

bool slice_to_u64(struct slice s, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < s.len; i++) {
        if (s.ptr[i] < '0' || s.ptr[i] > '9' || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, s.ptr[i] - '0', &value))
            return false;
    }
    if (s.len == 0)
        return false;
    *out = value;
    return true;
}

bool slice_to_str(struct slice s, char *out, size_t size)
{
    s = slice_of(s.ptr, s.len);
    if (s.len >= size || memchr(s.ptr, 0, s.len))
        return false;
    memcpy(out, s.ptr, s.len);
    out[s.len] = '\0';
    return true;
}

char *slice_dup(struct slice s)
{
    char *text = mem_zalloc(s.len + 1);
    if (!slice_to_str(s, text, s.len + 1))
        mem_drop(&text);
    return text;
}

struct slice buf_slice(const struct buf *b)
{
    return slice_of(b->data, b->len);
}

uint8_t *buf_reserve(struct buf *b, size_t len)
{
    if (len > b->max - b->len) {
        b->overflowed = true;
        return NULL;
    }
    size_t needed = b->len + len + 1; /* the spare byte is for buf_str() */
    size_t consumed = b->storage ? (size_t)(b->data - b->storage) : 0;
    if (b->storage && needed <= b->capacity - consumed)
        return b->data + b->len;
    if (consumed)
        memmove(b->storage, b->data, b->len);
    /* Slack of half the contents keeps the moves above rare. */
    if (!b->storage || needed + b->len / 2 > b->capacity) {
        b->capacity = max_u64(needed + b->len, 256);
        b->storage = mem_resize(b->storage, b->capacity, 1);
    }
    b->data = b->storage;
    return b->data + b->len;
}

bool buf_append(struct buf *b, const void *bytes, size_t len)
{
    uint8_t *room = buf_reserve(b, len);
    if (!room)
        return false;
    if (len)
        memcpy(room, bytes, len);
    b->len += len;
    return true;
}

bool buf_append_uint(struct buf *b, size_t width, uint64_t value)
{
    uint8_t bytes[8];
    assert(width <= sizeof bytes);
    for (size_t i = width; i > 0; i--, value >>= 8)
        bytes[i - 1] = (uint8_t)value;
    return buf_append(b, bytes, width);
}

bool buf_printf(struct buf *b, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    int length = vsnprintf(NULL, 0, fmt, args);
    va_end(args);
    uint8_t *room = length < 0 ? NULL : buf_reserve(b, (size_t)length);
    if (!room)
        return false;
    va_start(args, fmt);
    vsnprintf((char *)room, (size_t)length + 1, fmt, args);
    va_end(args);
    b->len += (size_t)length;
    return true;
}

const char *buf_str(struct buf *b)
{
    *buf_reserve(b, 0) = '\0';
    return (const char *)b->data;
}

void buf_consume(struct buf *b, size_t len)
{
    assert(len <= b->len);
    b->len -= len;
    b->data = b->len ? b->data + len : b->storage;
}

void buf_free(struct buf *b)
{
    free(b->storage);
    *b = (struct buf){.max = b->max};
}
