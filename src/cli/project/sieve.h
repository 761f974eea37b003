/* sieve.h: which of the paths that a guest reports may count as changes. An honest guest has
 * applied the same rules, but its word is not taken. */
#pragma once

#include "cli/project/baseline.h"
#include "tree/project/gitignore.h"

/* Set the first three members. */
struct sieve {
    const struct baseline *baseline;
    const struct manifest *reported;
    int after_fd;
    char *directory; /* for which the following hold */
    struct gitignore ignore;
    bool directory_is_ignored;
};

/* For a path that the baseline has no content for: by the rules as the box left them, or because it
 * was ignored or hidden at the start. */
bool sieve_ignores(struct sieve *s, const char *path);
/* Whether a file here would replace a directory that holds something hidden. */
bool sieve_guards(const struct sieve *s, const char *path);
/* Whether a file here would lie beneath, or replace the directory of, a file that is still there.
 */
bool sieve_contradicts(const struct sieve *s, const char *path);
void sieve_free(struct sieve *s);
