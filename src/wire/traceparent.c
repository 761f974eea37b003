#include "wire/traceparent.h"

#include "base/text.h"

#include <string.h>

enum { TRACE_AT = 3, TRACE_DIGITS = 32, PARENT_AT = 36, PARENT_DIGITS = 16 };

struct traceparent traceparent_read(struct slice value)
{
    static const char FORM[] = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
    const struct traceparent none = {0};
    struct traceparent read = {0};
    size_t len = strlen(FORM);
    if (value.len < len)
        return none;
    memcpy(read.text, value.ptr, len);
    for (size_t i = 0; i < len; i++)
        if (!read.text[i] || !strchr(FORM[i] == '-' ? "-" : "0123456789abcdef", read.text[i]))
            return none;
    bool may_go_on = !text_starts_with(read.text, "00");
    if (text_starts_with(read.text, "ff") ||
        (value.len > len && (!may_go_on || value.ptr[len] != '-')) ||
        strspn(read.text + TRACE_AT, "0") == TRACE_DIGITS ||
        strspn(read.text + PARENT_AT, "0") == PARENT_DIGITS)
        return none;
    read.text[0] = read.text[1] = '0';
    return read;
}
