#include "wire/url.h"

#include "wire/http_syntax.h"

static bool is_unreserved(uint8_t c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || http_is_digit(c) ||
           (c && strchr("-._~", c));
}

void url_encode(struct buf *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        if (is_unreserved(bytes.ptr[i]))
            buf_append_uint(out, 1, bytes.ptr[i]);
        else
            buf_printf(out, "%%%02X", bytes.ptr[i]);
    }
}

/* The byte that two hexadecimal digits spell, or -1. */
static int take_escape(struct slice *text)
{
    struct slice digits;
    if (!slice_take(text, 2, &digits))
        return -1;
    int high = http_hex_value(digits.ptr[0]), low = http_hex_value(digits.ptr[1]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

bool url_decode(struct buf *out, struct slice text, bool in_query)
{
    for (struct slice next; slice_take(&text, 1, &next);) {
        int byte = next.ptr[0];
        if (byte == '%')
            byte = take_escape(&text);
        else if (byte == '+' && in_query)
            byte = ' ';
        if (byte < 0 || !buf_append_uint(out, 1, (uint64_t)byte))
            return false;
    }
    return true;
}

bool url_next_parameter(struct slice *query, struct slice *name, struct slice *value)
{
    for (struct slice pair; query->len;) {
        slice_split(query, '&', &pair);
        if (pair.len) {
            slice_split(&pair, '=', name);
            *value = pair;
            return true;
        }
    }
    return false;
}
