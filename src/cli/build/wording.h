/* wording.h: quotes, escapes and $VARIABLES in a Dockerfile, by Docker's rules. No I/O. */
#pragma once

#include "json/json.h"

enum { WORDING_MAX_SIZE = 128 * 1024, WORDING_MAX_NESTING = 16 };

struct wording {
    const json_t *variables; /* strings by name; NULL just to check the syntax */
    char escape;
    bool plain_quotes; /* in the JSON form, a quote is like any other character */
};

/* Takes the next word from *text as it is written. False if there is none. */
bool wording_next(struct slice *text, char escape, struct slice *word);
/* For the caller to free. Knows $A, ${A}, and ${A} with -, +, ?, :-, :+, :?, #, ##, % and %%. */
char *wording_expand(struct slice text, const struct wording *how, struct err *e);
