/* gitignore.h: git's ignore rules, for a walk from the top of a project downwards. The walker does
 * not ask about what is beneath an ignored directory: as in git, no rule brings that back. */
#pragma once

#include "base/buf.h"

#define AUTO_GITIGNORE __attribute__((cleanup(gitignore_free)))

/* A larger file is passed over, as are further rules. */
enum { GITIGNORE_MAX_FILE = 1024 * 1024, GITIGNORE_MAX_RULES = 50000 };

struct gitignore_rule;

struct gitignore_scope {
    size_t first, end; /* the rules that are in force */
};

/* Start one zeroed. On entering a directory, copy `scope`, to hand to gitignore_leave(). */
struct gitignore {
    struct gitignore_rule *rules;
    size_t capacity;
    struct gitignore_scope scope;
};

/* Later rules win. base_len is the length of their directory's path with its slash; 0 at the top.
 */
void gitignore_add(struct gitignore *ig, size_t base_len, struct slice text);
/* Those of the .gitignore in dir_fd. */
void gitignore_add_file(struct gitignore *ig, size_t base_len, int dir_fd);
/* Sets aside all the rules so far, for a nested repository, and starts anew with these. */
void gitignore_restart(struct gitignore *ig, size_t base_len, struct slice text);
void gitignore_leave(struct gitignore *ig, struct gitignore_scope outer);
bool gitignore_matches(const struct gitignore *ig, const char *path, bool is_directory);
/* Appends rules as they would have to be written in the subdirectory at `path`. */
void gitignore_rebase(struct slice text, const char *path, struct buf *out);
void gitignore_free(struct gitignore *ig);
