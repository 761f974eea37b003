/* The ways in which servers write a secret that they echo. */
#include "gate/inspect/scrub.h"

#include "base/mem.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* Libraries differ in what they escape, and in the case of their digits. */
static const struct percent_style {
    const char *kept, *digits;
} PERCENT_STYLES[] = {
    {"-._~", "0123456789ABCDEF"},
    {"-._~", "0123456789abcdef"},
    {"-._~/", "0123456789ABCDEF"},
    {"-._~!*'()", "0123456789ABCDEF"},
};

static const struct json_style {
    const char *after_backslash, *by_number;
} JSON_STYLES[] = {
    {"\"\\", ""},
    {"\"\\/", ""},
    {"\"\\", "<>&"},
    {"\"\\", "<>&='"},
};

static bool is_one_of(uint8_t c, const char *set)
{
    return c && strchr(set, c);
}

static void spell_percent(struct buf *out, struct slice secret, const struct percent_style *style)
{
    for (size_t i = 0; i < secret.len; i++) {
        uint8_t c = secret.ptr[i];
        char escape[] = {'%', style->digits[c >> 4], style->digits[c & 15]};
        if (isalnum(c) || is_one_of(c, style->kept))
            buf_append(out, &c, 1);
        else
            buf_append(out, escape, sizeof escape);
    }
}

static void spell_json(struct buf *out, struct slice secret, const struct json_style *style)
{
    static const char controls[] = "\b\f\n\r\t", letters[] = "bfnrt";
    for (size_t i = 0; i < secret.len; i++) {
        uint8_t c = secret.ptr[i];
        if (is_one_of(c, controls))
            buf_printf(out, "\\%c", letters[strchr(controls, c) - controls]);
        else if (is_one_of(c, style->after_backslash))
            buf_printf(out, "\\%c", c);
        else if (c < ' ' || is_one_of(c, style->by_number))
            buf_printf(out, "\\u%04x", c);
        else
            buf_append(out, &c, 1);
    }
}

static void add_and_clear(struct scrubber *scrubber, struct buf *spelling)
{
    scrub_add(scrubber, buf_slice(spelling));
    buf_consume(spelling, spelling->len);
}

/* Wherever a secret lies in what is encoded, one of its first three bytes starts a group. Only the
 * digits from there on that depend on nothing after the secret can be known. */
static void add_base64(struct scrubber *scrubber, struct slice secret, struct buf *spelling)
{
    for (size_t skipped = 0; skipped < 3; skipped++) {
        struct slice rest = slice_of(secret.ptr + skipped, secret.len - skipped);
        text_base64_encode(spelling, rest);
        spelling->len = rest.len * 4 / 3;
        add_and_clear(scrubber, spelling);
    }
}

static bool needs_no_escape(struct slice secret)
{
    for (size_t i = 0; i < secret.len; i++)
        if (!isalnum(secret.ptr[i]) && !is_one_of(secret.ptr[i], "-._~"))
            return false;
    return true;
}

void scrub_add_spellings(struct scrubber *scrubber, struct slice secret)
{
    if (secret.len < SCRUB_LEAST)
        return;
    secret.len = min_u64(secret.len, SCRUB_MOST);
    AUTO_BUF struct buf spelling = {.max = secret.len * 6};
    scrub_add(scrubber, secret);
    add_base64(scrubber, secret, &spelling);
    if (needs_no_escape(secret))
        return;
    for (size_t i = 0; i < ARRAY_LEN(PERCENT_STYLES); i++) {
        spell_percent(&spelling, secret, &PERCENT_STYLES[i]);
        add_and_clear(scrubber, &spelling);
    }
    for (size_t i = 0; i < ARRAY_LEN(JSON_STYLES); i++) {
        spell_json(&spelling, secret, &JSON_STYLES[i]);
        add_and_clear(scrubber, &spelling);
    }
}
