#include "cli/review/content.h"

#include "base/text.h"

#include <string.h>

enum { BINARY_ONE_BYTE_IN = 20 };

static const char SOURCE_SUFFIXES[] =
    "bash bat c cc cjs cmake cpp cs go gradle h hpp java js jsx "
    "kt lua mjs mk php pl ps1 py pyc rb rs sh so swift ts tsx zsh";

bool content_has_nul(struct slice bytes)
{
    return bytes.len && memchr(bytes.ptr, '\0', bytes.len);
}

/* What text_escape() rewrites, less tabs, page and line ends, and bytes of other encodings. */
static bool steers(struct slice rest)
{
    const uint8_t *at = rest.ptr;
    if (at[0] == '\r')
        return !slice_starts_with(rest, "\r\n");
    if (at[0] == 0xc2)
        return rest.len > 1 && at[1] >= 0x80 && at[1] <= 0x9f;
    if (at[0] == 0xe2)
        return rest.len > 2 && ((at[1] == 0x80 && at[2] >= 0xa8 && at[2] <= 0xae) ||
                                (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
    return at[0] == 0x7f || (at[0] < ' ' && at[0] != '\t' && at[0] != '\n' && at[0] != '\f');
}

enum content_kind content_classify(struct slice head, uint64_t size)
{
    if (size > CONTENT_MAX_TEXT)
        return size > CONTENT_MAX_PATCHED ? CONTENT_HUGE : CONTENT_BINARY;
    size_t odd = 0;
    for (size_t i = 0; i < head.len; i++)
        odd += steers(slice_of(head.ptr + i, head.len - i));
    if (odd > head.len / BINARY_ONE_BYTE_IN && content_has_nul(head) &&
        !slice_starts_with(head, "#!"))
        return CONTENT_BINARY;
    return odd ? CONTENT_STEERING : CONTENT_TEXT;
}

bool content_is_code(struct slice head, const char *path)
{
    const char *dot = strrchr(path, '.');
    return slice_starts_with(head, "#!") || slice_starts_with(head, "\177ELF") ||
           (dot && text_list_has(slice_str(SOURCE_SUFFIXES), ' ', dot + 1));
}

static bool needs_quoting(uint8_t c)
{
    return c < ' ' || c > '~' || c == '"' || c == '\\';
}

void content_quote_path(struct buf *out, const char *prefix, const char *path)
{
    static const char named[] = "\a\b\t\n\v\f\r\"\\", letters[] = "abtnvfr\"\\";
    const char *quote = "";
    for (const char *c = path; *c; c++)
        quote = needs_quoting((uint8_t)*c) ? "\"" : quote;
    buf_printf(out, "%s%s", quote, prefix);
    for (const char *c = path; *c; c++) {
        const char *found = strchr(named, *c);
        if (found)
            buf_printf(out, "\\%c", letters[found - named]);
        else if (needs_quoting((uint8_t)*c))
            buf_printf(out, "\\%03o", (uint8_t)*c);
        else
            buf_append(out, c, 1);
    }
    buf_printf(out, "%s", quote);
}
