/* tokens.h: proof that a caller has handed out one use of one box, for clients that cannot send a
 * key. A token is computed rather than stored, and is good for as long as the key that asked for
 * it.
 */
#pragma once

#include "daemon/core/access/caller.h"

/* Lowercase hexadecimal, and short enough to be a label of a host name. */
struct token {
    char text[45];
};

/* `purpose` is a word such as "ports". The same arguments always give the same token. */
int token_make(const struct caller *caller, const char *box_id, const char *purpose,
               struct token *out, struct err *e);
/* On success, *out borrows from whoever asked for it. Whether the box exists is not checked. */
int token_check(struct slice text, const char *box_id, const char *purpose, struct caller *out,
                struct err *e);
