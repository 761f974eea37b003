#include "warden/tail.h"

#include "base/fd.h"
#include "base/mem.h"

#include <string.h>

enum { KEPT = 8 * 1024, CHUNK = 64 * 1024 };

static struct buf kept = {.max = KEPT + CHUNK};

static void trim(void)
{
    if (kept.len > KEPT)
        buf_consume(&kept, kept.len - KEPT);
}

size_t tail_read(int fd)
{
    ssize_t n = fd_read_into(fd, &kept, CHUNK);
    trim();
    return n > 0 ? (size_t)n : 0;
}

void tail_add(struct slice bytes)
{
    buf_append(&kept, bytes.ptr, min_u64(bytes.len, CHUNK));
    trim();
}

void tail_clear(void)
{
    buf_consume(&kept, kept.len);
}

void tail_quote(struct buf *out, size_t most)
{
    char line[KEPT];
    size_t len = 0;
    bool gap = false;
    for (size_t i = 0; i < kept.len; i++) {
        uint8_t c = kept.data[i];
        if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
            gap = len > 0;
            continue;
        }
        if (gap)
            line[len++] = ' ';
        gap = false;
        line[len++] = (char)(c > ' ' && c <= '~' ? c : '?');
    }
    /* A panic says why at its start, and a long trace follows. */
    static const char *const marks[] = {"Kernel panic",
                                        "panic: ", "fatal error: ", "checkpoint failed: "};
    size_t from = len - min_u64(len, most);
    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        const char *mark = memmem(line, len, marks[i], strlen(marks[i]));
        if (mark)
            from = min_u64(from, (size_t)(mark - line));
    }
    buf_append(out, line + from, min_u64(len - from, most));
}
