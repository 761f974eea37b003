/* suggest.h: the known word that a mistyped one was most likely meant to be. */
#pragma once

#include <stddef.h>

/* Start one as `struct suggestion s = {.typed = word}`. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    size_t distance;
};

void suggest_consider(struct suggestion *s, const char *candidate);
