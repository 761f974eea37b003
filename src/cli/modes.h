/* modes.h: which lasting modes of a terminal a stream has changed, and how to undo that. Undoing
 * blindly would not do: leaving an alternate screen that was never entered moves the cursor. */
#pragma once

#include "base/buf.h"

/* Start one zeroed. */
struct modes {
    uint32_t changed;        /* one bit for each row of the table in modes.c */
    unsigned keyboard_depth; /* pushes of the kitty keyboard protocol */
    enum { MODES_TEXT, MODES_ESCAPE, MODES_SEQUENCE } state;
    size_t len;
    char sequence[64];
};

void modes_watch(struct modes *m, struct slice bytes);
/* Appends less than 512 bytes, and nothing if the stream has cleaned up after itself. */
void modes_put_undo(const struct modes *m, struct buf *out);
/* For a moment in which hutch itself uses the terminal, and for its end. Each is as short. */
void modes_put_pause(const struct modes *m, struct buf *out);
void modes_put_resume(const struct modes *m, struct buf *out);
