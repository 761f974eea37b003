/* ignore.h: git's ignore rules, for a walk from the top of a project downwards. The walker does not
 * ask about what is beneath an ignored directory: as in git, no rule brings that back. */
#pragma once

#include "base/buf.h"

#define AUTO_IGNORE __attribute__((cleanup(ignore_free)))

/* A larger file is passed over, as are further rules. */
enum { IGNORE_MAX_FILE = 1024 * 1024, IGNORE_MAX_RULES = 50000 };

struct ignore_rule;

struct ignore_scope {
    size_t first, end; /* the rules that are in force */
};

/* Start one zeroed. On entering a directory, copy `scope`, to hand to ignore_leave(). */
struct ignore {
    struct ignore_rule *rules;
    size_t capacity;
    struct ignore_scope scope;
};

/* Later rules win. base_len is the length of their directory's path with its slash; 0 at the top. */
void ignore_add(struct ignore *ig, size_t base_len, struct slice text);
/* Those of the .gitignore in dir_fd. */
void ignore_add_file(struct ignore *ig, size_t base_len, int dir_fd);
/* Sets aside all the rules so far, for a nested repository, and starts anew with these. */
void ignore_restart(struct ignore *ig, size_t base_len, struct slice text);
void ignore_leave(struct ignore *ig, struct ignore_scope outer);
bool ignore_matches(const struct ignore *ig, const char *path, bool is_directory);
/* Appends rules as they would have to be written in the subdirectory at `path`. */
void ignore_rebase(struct slice text, const char *path, struct buf *out);
void ignore_free(struct ignore *ig);
