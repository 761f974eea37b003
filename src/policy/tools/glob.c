#include "policy/tools/glob.h"

#include <ctype.h>
#include <string.h>

/* `at` has a mark for each place in the pattern that the text so far can lead to. */
static void skip_stars(const char *pattern, size_t len, bool *at)
{
    for (size_t i = 0; i < len; i++)
        if (at[i] && pattern[i] == '*')
            at[i + 1] = true;
}

static bool advance(const char *pattern, size_t len, uint8_t byte, bool *at)
{
    bool next[GLOB_MAX_PATTERN + 1], alive = false;
    memset(next, 0, len + 1);
    for (size_t i = 0; i < len; i++) {
        uint8_t wanted = (uint8_t)pattern[i];
        if (!at[i])
            continue;
        if (wanted == '*')
            alive |= next[i] |= byte != '/' || pattern[i + 1] == '*';
        else if (wanted == '\\' && i + 1 < len)
            alive |= next[i + 2] |= byte == (uint8_t)pattern[i + 1];
        else
            alive |= next[i + 1] |=
                wanted == '#' ? isdigit(byte) != 0 : wanted == '?' || wanted == byte;
    }
    memcpy(at, next, len + 1);
    return alive;
}

bool glob_matches(const char *pattern, struct slice text)
{
    size_t len = strlen(pattern);
    bool at[GLOB_MAX_PATTERN + 1] = {true};
    if (len > GLOB_MAX_PATTERN || text.len > GLOB_MAX_TEXT)
        return false;
    for (size_t i = 0; i < text.len; i++) {
        skip_stars(pattern, len, at);
        if (!advance(pattern, len, text.ptr[i], at))
            return false;
    }
    skip_stars(pattern, len, at);
    return at[len];
}
