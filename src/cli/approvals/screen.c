#include "cli/approvals/screen.h"

#include "base/fd.h"
#include "base/mem.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* It marks a fold, so that the end of a long string cannot pose as a line of ours. */
#define FOLD "  > "

enum { CTRL_C = 3, CTRL_D = 4, BEL = 7, ESC = 0x1b, DEL = 0x7f };
enum { RECHECK_MS = 500, SPARE_ROWS = 4, LEAST_COLUMNS = 16 };

enum escape { IN_TEXT, AFTER_ESC, IN_SEQUENCE, IN_STRING };

static void put(struct slice bytes)
{
    fd_write_all(STDERR_FILENO, bytes.ptr, bytes.len);
}

void screen_say(const char *text)
{
    for (struct slice rest = slice_str(text), line; rest.len;) {
        bool ends = slice_split(&rest, '\n', &line);
        put(line);
        put(slice_str(ends ? "\r\n" : ""));
    }
}

static bool make_room(struct screen *screen)
{
    if (screen->rows_used++ == 0 || screen->rows_used + SPARE_ROWS <= screen->rows)
        return true;
    screen_say("-- Enter shows more, q leaves it -- ");
    struct typed_line line;
    bool goes_on = screen_read_line(screen, &line) && !*line.text;
    screen->rows_used = 1;
    return goes_on;
}

bool screen_page(struct screen *screen, struct slice text)
{
    size_t width = max_u64(screen->columns, LEAST_COLUMNS) - 1;
    for (struct slice line, part; text.len;) {
        slice_split(&text, '\n', &line);
        for (const char *lead = ""; line.len; lead = FOLD) {
            if (!make_room(screen))
                return false;
            slice_take(&line, min_u64(line.len, width - strlen(lead)), &part);
            screen_say(lead);
            put(part);
            screen_say("\n");
        }
    }
    return true;
}

static bool next_byte(struct screen *screen, uint8_t *byte)
{
    for (;;) {
        int ready = poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, RECHECK_MS);
        ssize_t got = ready > 0 ? read(STDIN_FILENO, byte, 1) : -1;
        if (got >= 0 || (ready > 0 && errno != EAGAIN && errno != EINTR))
            return got > 0;
        if (!screen->is_still_wanted(screen->context))
            return false;
    }
}

static enum escape after(enum escape state, uint8_t byte)
{
    if (byte == ESC)
        return AFTER_ESC;
    if (state == AFTER_ESC && (byte == '[' || byte == 'O'))
        return IN_SEQUENCE;
    if (state == AFTER_ESC)
        return byte && strchr("]PX^_", byte) ? IN_STRING : IN_TEXT;
    if (state == IN_SEQUENCE)
        return byte >= '@' ? IN_TEXT : state;
    return byte == BEL ? IN_TEXT : state;
}

bool screen_read_line(struct screen *screen, struct typed_line *line)
{
    *line = (struct typed_line){0};
    enum escape state = IN_TEXT;
    size_t len = 0;
    uint8_t byte = 0;
    while (next_byte(screen, &byte) && byte != CTRL_C && byte != CTRL_D) {
        if (byte == '\r' || byte == '\n') {
            screen_say(screen->raw ? "\n" : "");
            screen->rows_used = 0;
            return true;
        }
        bool is_typed = state == IN_TEXT;
        state = after(state, byte);
        if (is_typed && (byte == DEL || byte == '\b') && len) {
            line->text[--len] = '\0';
            screen_say(screen->raw ? "\b \b" : "");
        } else if (is_typed && byte > ' ' && byte < DEL && len < sizeof line->text - 1) {
            line->text[len++] = (char)byte;
            put(slice_of(&byte, screen->raw));
        }
    }
    screen_say("\n");
    return false;
}
