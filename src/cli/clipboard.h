/* clipboard.h: keeps a box's output away from the clipboard of a UTF-8 terminal. No I/O.
 *
 * Terminals disagree about odd spellings, so the filter does not look for bad sequences. It lets no
 * string introducer through at all, and itself writes, whole and in the plainest spelling, the
 * operating system commands on a short list. Other sequences pass. Since nothing dangerous is ever
 * left half written, the output of several filters may be interleaved. */
#pragma once

#include "base/buf.h"

enum { CLIPBOARD_MAX_COMMAND = 4096 };

/* Start one zeroed. */
struct clipboard_filter {
    enum { FILTER_TEXT, FILTER_COMMAND, FILTER_DROPPED_STRING } state;
    bool after_escape;      /* an ESC is held back */
    bool after_c1_lead;     /* 0xC2 is held back */
    unsigned continuations; /* bytes that the current UTF-8 character still lacks */
    bool maybe_text;        /* the command began with a bare 0x9D, which may be no control */
    size_t command_len;     /* one more than fits means too long */
    uint8_t command[CLIPBOARD_MAX_COMMAND];
};

/* Appends at most bytes.len * 2 + CLIPBOARD_MAX_COMMAND + 8 bytes. */
void clipboard_filter(struct clipboard_filter *f, struct slice bytes, struct buf *out);
