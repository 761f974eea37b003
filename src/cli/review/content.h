/* content.h: how a file's bytes can be shown. No I/O. */
#pragma once

#include "base/buf.h"
#include "base/mem.h"

/* Comparing lines takes many times their size in memory. */
#define CONTENT_MAX_TEXT MIB(8)
#define CONTENT_MAX_PATCHED MIB(64)

/* Of two sides, the later kind holds for both. */
enum content_kind {
    CONTENT_TEXT,
    CONTENT_STEERING, /* text that could steer a terminal */
    CONTENT_BINARY,
    CONTENT_HUGE, /* in no patch */
};

/* head is all of the content or, if that is beyond CONTENT_MAX_TEXT, its beginning. Unlike git's,
 * this test is not swayed by one NUL, which most interpreters ignore. */
enum content_kind content_classify(struct slice head, uint64_t size);
bool content_has_nul(struct slice bytes);
/* Whether the content or the name is that of a program or of source code. */
bool content_is_code(struct slice head, const char *path);
/* Appends prefix and path as one word of a git patch, which is always printable ASCII. */
void content_quote_path(struct buf *out, const char *prefix, const char *path);
