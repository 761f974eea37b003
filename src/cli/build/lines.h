/* lines.h: a Dockerfile's text as whole instructions, without comments or continuations. No I/O. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

struct lines {
    struct slice rest;
    int number; /* of the last line that was taken */
    char escape, end;
};

/* Takes a byte order mark and the parser directives. Also for .dockerignore, with no directives. */
int lines_open(struct slice text, bool directives, struct lines *out, struct err *e);
/* One line as it is, without its end. False if there is none. */
bool lines_take(struct lines *lines, struct slice *line);
/* Appends the next instruction to out, and returns the number of its first line; 0 at the end. */
int lines_take_instruction(struct lines *lines, struct buf *out);

/* How many here-documents an instruction opens. */
size_t lines_count_heredocs(struct slice arguments);
/* Takes them, and appends to `script` what the shell must be given for this RUN. */
int lines_take_heredocs(struct lines *lines, struct slice arguments, struct buf *script,
                        struct err *e);
