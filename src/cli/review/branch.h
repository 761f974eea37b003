/* branch.h: checked commits as a branch of the user's repository. Only objects and that one ref are
 * written. */
#pragma once

#include "cli/review/commits.h"

struct branch {
    char name[128]; /* such as hutch/fix */
    char at[72];    /* its present tip; empty if it is new */
};

/* hutch/NAME if that is free, or is as an earlier apply of this box left it and not checked out;
 * otherwise NAME-2, and so on. */
int branch_choose(const struct review *r, struct branch *out, struct err *e);
int branch_write(const struct review *r, const struct commits *commits, const struct branch *branch,
                 struct err *e);
