/* screen.h: writing to and reading from a terminal that has been borrowed from a box. */
#pragma once

#include "base/buf.h"

struct screen {
    bool raw; /* so it neither echoes nor edits */
    size_t rows, columns;
    size_t rows_used; /* since the last line was read */
    /* Asked now and then while a line is awaited. */
    bool (*is_still_wanted)(void *context);
    void *context;
};

struct typed_line {
    char text[16];
};

/* Fixed text, in which "\n" ends a line. */
void screen_say(const char *text);
/* Lines of printable ASCII, folded and a page at a time. False if not all of it was shown. */
bool screen_page(struct screen *screen, struct slice text);
/* Leaves out escape sequences, which a box can provoke. False after Ctrl-C, at the end of input, or
 * once the line is no longer wanted. */
bool screen_read_line(struct screen *screen, struct typed_line *line);
