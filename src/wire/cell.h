/* cell.h: the daemon and a kernel, the program in a box that runs cells of code and keeps their
 * variables. A kernel is an ordinary command, so all of this is on its standard streams.
 *
 * A cell, on stdin, is fields that each end in NUL: a nonce, an identity, a count, that many
 * NAME=VALUE, and the code. The identity differs in each copy of a box.
 *
 * What the code prints goes straight to stdout and stderr. The kernel puts marks between:
 * CELL_MARK, the nonce, a letter, a payload and LF. Each stream has one CELL_BEGINS and one
 * CELL_ENDS; between them, stdout may have any number of CELL_SAYS. SIGINT interrupts a cell and is
 * otherwise ignored.
 */
#pragma once

#include "base/buf.h"

#define CELL_MARK '\x1e'

enum { CELL_NONCE_SIZE = 33, CELL_MAX_PAYLOAD = 16 * 1024 * 1024 };

enum cell_part {
    CELL_MORE, /* nothing can be taken yet */
    CELL_TEXT,
    CELL_BEGINS = 'B',
    /* JSON: {type: "result", main, data: {MEDIA_TYPE: VALUE}} or
     * {type: "error", name, value, traceback} */
    CELL_SAYS = 'J',
    CELL_ENDS = 'E',
};

/* Takes the next part of a stream, and sets *content to its text or payload. Text never ends within
 * a UTF-8 character or what may become a mark. An unknown letter counts as CELL_SAYS. */
enum cell_part cell_take(struct slice *in, const char *nonce, struct slice *content);
