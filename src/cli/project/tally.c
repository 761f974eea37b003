#include "cli/project/tally.h"

#include "base/buf.h"
#include "base/mem.h"

#include <stdio.h>
#include <string.h>

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static bool precedes(const char *a, const char *b)
{
    return depth_of(a) != depth_of(b) ? depth_of(a) < depth_of(b) : strcmp(a, b) < 0;
}

void tally_add(struct tally *t, const char *path)
{
    size_t at = min_u64(t->count++, TALLY_NAMED);
    for (; at > 0 && precedes(path, t->names[at - 1]); at--)
        if (at < TALLY_NAMED)
            memcpy(t->names[at], t->names[at - 1], TALLY_NAME_SIZE);
    if (at < TALLY_NAMED)
        snprintf(t->names[at], TALLY_NAME_SIZE, "%s", path);
}

struct tally_text tally_text(const struct tally *t)
{
    struct tally_text out = {0};
    AUTO_BUF struct buf line = {.max = sizeof out.text - 1};
    for (size_t i = 0; i < min_u64(t->count, TALLY_NAMED); i++)
        buf_printf(&line, "%s%s", i ? ", " : "", t->names[i]);
    if (t->count > TALLY_NAMED)
        buf_printf(&line, " and %zu more", t->count - TALLY_NAMED);
    snprintf(out.text, sizeof out.text, "%s", buf_str(&line));
    return out;
}
