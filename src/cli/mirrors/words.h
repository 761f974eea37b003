/* words.h: taking files of settings apart. Private to this folder. */
#pragma once

#include "base/buf.h"

/* For printf's %.*s. */
#define WORD_ARGS(word) (int)(word).len, (const char *)(word).ptr

/* Takes the next run of bytes that are not white space. */
bool words_next(struct slice *text, struct slice *word);
/* Without one pair of quotes, if it is in one. */
struct slice words_unquote(struct slice text);
/* Takes what lies between the next `begin` and the `end` after it. */
bool words_between(struct slice *text, const char *begin, const char *end, struct slice *inside);
