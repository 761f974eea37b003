/* http_syntax.h: the classes of bytes that HTTP heads and bodies share. Private to the codec. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool http_is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

static inline bool http_is_token(uint8_t c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || http_is_digit(c) ||
           (c && strchr("!#$%&'*+-.^_`|~", c));
}

/* What a header's value may hold: anything but control bytes, apart from tab. */
static inline bool http_is_text(uint8_t c)
{
    return c == '\t' || (c >= ' ' && c != 0x7f);
}

/* -1 unless c is a hexadecimal digit. */
static inline int http_hex_value(uint8_t c)
{
    if (http_is_digit(c))
        return c - '0';
    uint8_t lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}
