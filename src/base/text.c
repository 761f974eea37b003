#include "base/text.h"

#include <string.h>

static const char BASE64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* The length of the character that starts s, or 0 if it is not valid UTF-8. */
static size_t decode_utf8(struct slice s, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = s.ptr[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    size_t len = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    if (len == 0 || len > s.len)
        return 0;
    *code = lead & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((s.ptr[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (s.ptr[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[len] || *code > 0x10ffff || surrogate ? 0 : len;
}

static struct slice take_valid_utf8(struct slice *bytes)
{
    struct slice rest = *bytes, taken;
    uint32_t code;
    for (size_t len; rest.len && (len = decode_utf8(rest, &code));)
        slice_take(&rest, len, &taken);
    slice_take(bytes, bytes->len - rest.len, &taken);
    return taken;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

size_t text_count_characters(const char *utf8)
{
    size_t count = 0;
    for (; *utf8; utf8++)
        count += ((uint8_t)*utf8 & 0xc0) != 0x80;
    return count;
}

bool text_path_is_within(const char *path, const char *directory)
{
    size_t len = strlen(directory);
    return strncmp(path, directory, len) == 0 && (path[len] == '\0' || path[len] == '/');
}

struct slice text_without_line_end(struct slice text)
{
    if (text.len == 0 || text.ptr[text.len - 1] != '\n')
        return text;
    return slice_of(text.ptr, text.len - (text.len > 1 && text.ptr[text.len - 2] == '\r' ? 2 : 1));
}

bool text_list_has(struct slice list, char separator, const char *word)
{
    for (bool more = true; more;) {
        struct slice item;
        more = slice_split(&list, separator, &item);
        if (slice_equals(item, word))
            return true;
    }
    return false;
}

bool text_is_utf8(struct slice bytes)
{
    take_valid_utf8(&bytes);
    return bytes.len == 0;
}

void text_repair_utf8(struct buf *out, struct slice bytes)
{
    while (bytes.len) {
        struct slice part = take_valid_utf8(&bytes);
        buf_append(out, part.ptr, part.len);
        if (slice_take(&bytes, 1, &part))
            buf_append(out, "\xef\xbf\xbd", 3);
    }
}

static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void text_escape(struct buf *out, struct slice bytes)
{
    while (bytes.len) {
        uint32_t code;
        size_t len = decode_utf8(bytes, &code);
        struct slice part = {0};
        slice_take(&bytes, len ? len : 1, &part);
        if (len && !steers_terminal(code))
            buf_append(out, part.ptr, part.len);
        else if (len && (code == '\n' || code == '\t' || code == '\r'))
            buf_printf(out, "\\%c", code == '\n' ? 'n' : code == '\t' ? 't' : 'r');
        else
            for (size_t i = 0; i < part.len; i++)
                buf_printf(out, "\\x%02x", part.ptr[i]);
    }
}

void text_hex_encode(struct buf *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++)
        buf_printf(out, "%02x", bytes.ptr[i]);
}

void text_base64_encode(struct buf *out, struct slice bytes)
{
    uint8_t *next = buf_reserve(out, (bytes.len + 2) / 3 * 4);
    while (next && bytes.len) {
        size_t count = bytes.len < 3 ? bytes.len : 3;
        uint64_t group = 0;
        slice_take_uint(&bytes, count, &group);
        group <<= 8 * (3 - count);
        for (size_t i = 0; i < 4; i++)
            *next++ = (uint8_t)(i <= count ? BASE64[group >> (18 - 6 * i) & 63] : '=');
        out->len += 4;
    }
}

bool text_base64_decode(struct buf *out, struct slice text)
{
    for (struct slice quad; slice_take(&text, 4, &quad);) {
        size_t digits = 4;
        while (text.len == 0 && digits > 2 && quad.ptr[digits - 1] == '=')
            digits--;
        uint64_t group = 0;
        for (size_t i = 0; i < digits; i++) {
            const char *found = memchr(BASE64, quad.ptr[i], sizeof BASE64 - 1);
            if (!found)
                return false;
            group = group << 6 | (uint64_t)(found - BASE64);
        }
        if (!buf_append_uint(out, digits - 1, group >> 2 * (4 - digits)))
            return false;
    }
    return text.len == 0;
}
