/* blame.h: says where an error happened, for a caller that knows more than the code that set it. */
#pragma once

#include "base/err.h"

/* Puts the text and a colon before the cause. The kind and the remedy stay. Always returns -1. */
int err_blame(struct err *e, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
