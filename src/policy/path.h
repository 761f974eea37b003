/* path.h: request paths, and the patterns that rules match them with. Both are compared decoded.
 * In a pattern `*` is any text within a segment, `**` is any text, and %2A is a star. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum { PATH_MAX_BYTES = 8192, PATH_MAX_PATTERN = 1024 };

/* Decodes a target's path into out. Returns NULL, or what a server could read differently, as the
 * end of a sentence. `for_mirror` lets through npm's @scope%2fname and apt's /./,
 * neither of which can leave a directory. */
const char *path_normalise(struct slice target, bool for_mirror, struct buf *out);
/* Appends a pattern's one spelling, which needs no escape inside either kind of quotes. */
int path_pattern_read(const char *text, struct buf *out, struct err *e);
/* Appends the pattern that matches just this normalised path. */
void path_pattern_quote(struct slice path, struct buf *out);
/* These take patterns in that spelling. The time is at most the product of the two lengths. */
bool path_matches(const char *pattern, struct slice path);
/* Whether outer is sure to match all that inner does. */
bool path_pattern_contains(const char *outer, const char *inner);
