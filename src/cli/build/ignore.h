/* ignore.h: .dockerignore, by Docker's rules, which are not git's. No I/O. Matching takes time in
 * proportion to the lengths of the path and the patterns, whatever they hold. */
#pragma once

#include "tree/gather.h"

enum { IGNORE_MAX_SIZE = 256 * 1024, IGNORE_MAX_PATTERN = 1024 };

/* Start one zeroed. */
struct ignore {
    size_t count;
    struct ignore_rule *rules;
};

/* `name` is for errors. */
int ignore_parse(const char *name, struct slice text, struct ignore *out, struct err *e);
/* For struct gather; `ignore` is a struct ignore. */
enum gather_verdict ignore_judge(const void *ignore, const char *path);
void ignore_free(struct ignore *ignore);
