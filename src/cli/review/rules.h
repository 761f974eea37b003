/* rules.h: the names of files that a user's tools run, or obey, without being asked to. No I/O. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

enum rule_test {
    RULE_ALWAYS,
    RULE_JSON,  /* if one of the members in `watched` differs */
    RULE_LINES, /* if the lines that hold one of the words in `watched` differ */
};

struct rule {
    const char *what;
    /* Shell patterns in lower case, with spaces between. Each matches at any depth, and takes in
     * all beneath it. */
    const char *patterns;
    enum rule_test test;
    const char *watched; /* with spaces between; a dot leads into a JSON object */
};

/* The path as the most forgiving file system would compare it, for the caller to free. The calls
 * below take only such paths. */
char *rules_fold(const char *path);
/* NULL if there is none. */
const struct rule *rules_match(const char *folded);
/* The rule that a path beneath this one could meet only thanks to its name, such as `.github`. */
const struct rule *rules_match_above(const char *folded);
bool rules_is_git_dir(const char *folded);
/* Whether a change from one content to another meets the rule's test. An absent side is empty. */
bool rules_test(const struct rule *rule, struct slice before, struct slice after);
