/* dockerignore.h: .dockerignore, by Docker's rules, which are not git's. No I/O. Matching takes
 * time in proportion to the lengths of the path and the patterns, whatever they hold. */
#pragma once

#include "tree/gather.h"

enum { DOCKERIGNORE_MAX_SIZE = 256 * 1024, DOCKERIGNORE_MAX_PATTERN = 1024 };

/* Start one zeroed. */
struct dockerignore {
    size_t count;
    struct dockerignore_rule *rules;
};

/* `name` is for errors. */
int dockerignore_parse(const char *name, struct slice text, struct dockerignore *out,
                       struct err *e);
/* For struct gather; `ignore` is a struct dockerignore. */
enum gather_verdict dockerignore_judge(const void *ignore, const char *path);
void dockerignore_free(struct dockerignore *ignore);
