/* patch.h: the chosen changes as a git patch on stdout. Git compares numbered copies; the names and
 * the headers are ours. No form of it holds a character that could steer a terminal. */
#pragma once

#include "cli/review/review.h"

enum patch_form {
    PATCH_NONE,    /* print nothing */
    PATCH_TO_READ, /* in colour, with escapes, and without binary data */
    /* For `git apply`. Text with such characters is given twice: escaped in a comment, to be read,
     * and as a binary patch. */
    PATCH_EXACT,
};

/* Also sets each chosen file's `binary`, `unseen`, `added` and `removed`. */
int patch_write(struct review *r, enum patch_form form, struct err *e);
